"""Routes orders through a topic with the Azure Service Bus SDK, and prints the large ones."""

import argparse
from contextlib import suppress

from azure.core.exceptions import ResourceExistsError
from azure.servicebus import ServiceBusClient, ServiceBusMessage
from azure.servicebus.management import ServiceBusAdministrationClient, SqlRuleFilter

DEFAULT_CONNECTION_STRING = (
    "Endpoint=sb://localhost:5672;SharedAccessKeyName=RootManageSharedAccessKey;"
    "SharedAccessKey=SAS_KEY_VALUE;UseDevelopmentEmulator=true"
)
TOPIC, SUBSCRIPTION = "sales", "large"


def create_entities(admin: ServiceBusAdministrationClient) -> None:
    with suppress(ResourceExistsError):
        admin.create_topic(TOPIC)
    with suppress(ResourceExistsError):
        admin.create_subscription(TOPIC, SUBSCRIPTION)
        # A new subscription has a rule that takes everything.
        admin.delete_rule(TOPIC, SUBSCRIPTION, "$Default")
        admin.create_rule(TOPIC, SUBSCRIPTION, "over-1000", filter=SqlRuleFilter("total > 1000"))


def send_orders(client: ServiceBusClient) -> None:
    with client.get_topic_sender(TOPIC) as sender:
        for item, total in [("pencil", 2), ("piano", 4200)]:
            sender.send_messages(ServiceBusMessage(f"{item}, {total}", application_properties={"total": total}))


def receive_large_orders(client: ServiceBusClient) -> None:
    with client.get_subscription_receiver(TOPIC, SUBSCRIPTION) as receiver:
        for message in receiver.receive_messages(max_message_count=10, max_wait_time=10):
            print(f"Large order: {message}")
            receiver.complete_message(message)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connection-string", default=DEFAULT_CONNECTION_STRING, help="as `busbar serve` prints it")
    parser.add_argument("--ca", required=True, help="a file with the output of `busbar cert`")
    args = parser.parse_args()

    # The admin client always uses HTTPS, so it must trust the broker's certificate authority.
    with ServiceBusAdministrationClient.from_connection_string(
        args.connection_string, connection_verify=args.ca
    ) as admin:
        create_entities(admin)
    with ServiceBusClient.from_connection_string(args.connection_string) as client:
        send_orders(client)
        receive_large_orders(client)


if __name__ == "__main__":
    main()
