<?xml version="1.0" encoding="UTF-8"?>
<beans xmlns="http://www.springframework.org/schema/beans">
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="shop" dataDirectory="${activemq.data}">
    <destinationPolicy><policyMap><policyEntries>
      <policyEntry queue="orders.>" memoryLimit="10mb">
        <deadLetterStrategy><individualDeadLetterStrategy queuePrefix="DLQ." processExpired="false"/></deadLetterStrategy>
      </policyEntry>
      <policyEntry topic="prices.*">
        <deadLetterStrategy><sharedDeadLetterStrategy>
          <deadLetterQueue><queue physicalName="stale-prices"/></deadLetterQueue>
        </sharedDeadLetterStrategy></deadLetterStrategy>
        <subscriptionRecoveryPolicy><lastImageSubscriptionRecoveryPolicy/></subscriptionRecoveryPolicy>
      </policyEntry>
    </policyEntries></policyMap></destinationPolicy>
    <destinations>
      <queue physicalName="orders.new,orders.large"/>
      <queue physicalName="Team.billing.events"/>
      <queue physicalName="${region}.returns"/>
      <topic physicalName="prices.eu"/>
    </destinations>
    <destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>
      <compositeQueue name="intake">
        <forwardTo>
          <queue physicalName="orders.new"/>
          <filteredDestination selector="total &gt; 100" queue="orders.large"/>
        </forwardTo>
      </compositeQueue>
      <compositeQueue name="tapped" forwardOnly="false"><forwardTo><topic physicalName="tap"/></forwardTo></compositeQueue>
      <compositeTopic name="audit" forwardOnly="false">
        <forwardTo>
          <queue physicalName="audit"/>
          <filteredDestination selector="XPATH '//total'" queue="xml"/>
        </forwardTo>
      </compositeTopic>
      <virtualTopic name="events" prefix="Team.*."/>
    </virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>
    <plugins>
      <redeliveryPlugin><redeliveryPolicyMap><redeliveryPolicyMap><redeliveryPolicyEntries>
        <redeliveryPolicy queue="orders.large" maximumRedeliveries="3" initialRedeliveryDelay="500"
                          useExponentialBackOff="true" backOffMultiplier="2" maximumRedeliveryDelay="60000"/>
      </redeliveryPolicyEntries></redeliveryPolicyMap></redeliveryPolicyMap></redeliveryPlugin>
      <simpleAuthenticationPlugin><users><authenticationUser username="app" password="hunter2"/></users></simpleAuthenticationPlugin>
      <homeMadePlugin token="hunter2"/>
    </plugins>
  </broker>
</beans>
