<configuration xmlns="urn:activemq">
  <core xmlns="urn:activemq:core">
    <security-enabled>false</security-enabled>

    <!-- The journal as "artemis create" tunes it for a fast disk. A buffer
         timeout of 0 would sync each message alone, which is far slower. -->
    <journal-type>ASYNCIO</journal-type>
    <journal-datasync>true</journal-datasync>
    <journal-buffer-timeout>4000</journal-buffer-timeout>
    <journal-pool-files>10</journal-pool-files>
    <page-sync-timeout>80000</page-sync-timeout>
    <max-redelivery-records>1</max-redelivery-records>

    <acceptors>
      AMQP_ACCEPTORS
      <acceptor name="stomp">tcp://STOMP_ADDRESS?protocols=STOMP;useEpoll=true;anycastPrefix=/queue/;multicastPrefix=/topic/;tcpSendBufferSize=1048576;tcpReceiveBufferSize=1048576</acceptor>
    </acceptors>

    <address-settings>
      <address-setting match="#">
        <auto-delete-addresses>false</auto-delete-addresses>
        <auto-delete-queues>false</auto-delete-queues>
      </address-setting>
    </address-settings>
  </core>
</configuration>
