<configuration xmlns="urn:activemq">
  <core xmlns="urn:activemq:core">
    <name>shop</name>
    <cluster-password>hunter2</cluster-password>
    <address-settings>
      <address-setting match="orders.#">
        <max-delivery-attempts>3</max-delivery-attempts>
        <redelivery-delay>${delay:200}</redelivery-delay>
        <redelivery-delay-multiplier>2.0</redelivery-delay-multiplier>
      </address-setting>
      <address-setting match="#">
        <dead-letter-address>DLQ</dead-letter-address>
        <expiry-address>ExpiryQueue</expiry-address>
        <auto-create-queues>false</auto-create-queues>
        <max-size-messages>-1</max-size-messages>
      </address-setting>
      <address-setting match="prices">
        <max-expiry-delay>60000</max-expiry-delay>
        <max-size-bytes>10M</max-size-bytes>
        <address-full-policy>FAIL</address-full-policy>
        <auto-create-queues>true</auto-create-queues>
      </address-setting>
    </address-settings>
    <addresses>
      <address name="DLQ"><anycast><queue name="DLQ"/></anycast></address>
      <address name="orders.new"><anycast><queue name="worker" last-value-key="id"/></anycast></address>
      <address name="shared"><anycast><queue name="one"/><queue name="two" enabled="false"/></anycast></address>
      <address name="old"><anycast/></address>
      <address name="prices">
        <multicast>
          <queue name="eu"><filter string="region = 'eu'"/></queue>
          <queue name="urgent"><filter string="AMQPriority > 4"/></queue>
        </multicast>
      </address>
    </addresses>
    <diverts>
      <divert name="moved"><address>old</address><forwarding-address>orders.new</forwarding-address><exclusive>true</exclusive></divert>
      <divert name="spy"><address>prices</address><forwarding-address>one</forwarding-address><filter string="n &lt; 0"/></divert>
      <divert name="tap"><address>orders.new</address><forwarding-address>prices</forwarding-address></divert>
    </diverts>
  </core>
</configuration>
