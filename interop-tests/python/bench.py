"""The benchmark's load through the Azure SDK. interop-tests/bench/sdks.go says what it must print.

Usage: bench.py CONNECTION_STRING QUEUE BATCH LEAD MILLISECONDS
"""

import secrets
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from azure.servicebus import ServiceBusClient, ServiceBusMessage

FILLER = secrets.token_hex(496)


class Load:
    def __init__(self, batch, lead):
        self.batch, self.lead = batch, lead
        self.sent = self.received = 0

    def next_message(self):
        self.sent += 1
        return ServiceBusMessage(f"{self.sent:016x}{time.time_ns():016x}{FILLER}")

    def send(self, sender, end):
        while time.monotonic() < end:
            if self.sent - self.received > self.lead:
                time.sleep(0.001)
            elif self.batch == 1:
                sender.send_messages(self.next_message())
            else:
                sender.send_messages([self.next_message() for _ in range(self.batch)])

    def receive(self, receiver):
        messages = receiver.receive_messages(self.batch, max_wait_time=1)
        print("".join(f"{message}\n" for message in messages), end="", flush=True)
        for message in messages:
            receiver.complete_message(message)
        self.received += len(messages)


def main(connection_string, queue, batch, lead, milliseconds):
    load = Load(int(batch), int(lead))
    # A client is not for two threads.
    clients = [ServiceBusClient.from_connection_string(connection_string, retry_total=0) for _ in range(2)]
    with clients[0].get_queue_sender(queue) as sender, clients[1].get_queue_receiver(queue) as receiver:
        print("ready", flush=True)
        with ThreadPoolExecutor() as threads:
            sending = threads.submit(load.send, sender, time.monotonic() + int(milliseconds) / 1000)
            while not sending.done():
                load.receive(receiver)
            sending.result()
        while load.received < load.sent:
            load.receive(receiver)
        print(f"sent {load.sent}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
