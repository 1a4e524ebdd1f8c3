<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.github.busbar-mq</groupId>
    <artifactId>interop-tests</artifactId>
    <version>0-SNAPSHOT</version>
  </parent>
  <artifactId>jakarta</artifactId>
  <description>Qpid JMS 2.x, the jakarta.jms line, and the frameworks that run on it.</description>

  <properties>
    <camel.version>4.17.0</camel.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.github.busbar-mq</groupId>
      <artifactId>harness</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>example</groupId>
      <artifactId>order-service</artifactId>
      <version>1.0</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.qpid</groupId>
      <artifactId>qpid-jms-client</artifactId>
      <version>2.10.0</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.messaginghub</groupId>
      <artifactId>pooled-jms</artifactId>
      <version>3.1.9</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.camel</groupId>
      <artifactId>camel-core</artifactId>
      <version>${camel.version}</version>
      <scope>test</scope>
    </dependency>
    <!-- Brings the spring-jms that the Spring tests use too. -->
    <dependency>
      <groupId>org.apache.camel</groupId>
      <artifactId>camel-jms</artifactId>
      <version>${camel.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
