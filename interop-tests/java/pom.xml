<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>io.github.busbar-mq</groupId>
  <artifactId>interop-tests</artifactId>
  <version>0-SNAPSHOT</version>
  <packaging>pom</packaging>

  <!-- Each client needs a class path of its own: the two Qpid JMS lines share class names, and Spring Boot pins versions. -->
  <modules>
    <module>harness</module>
    <module>../../examples/order-service</module>
    <module>jakarta</module>
    <module>javax</module>
    <module>azure-sdk</module>
    <module>spring-boot</module>
  </modules>

  <properties>
    <junit.version>5.14.5</junit.version>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.junit</groupId>
        <artifactId>junit-bom</artifactId>
        <version>${junit.version}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>2.0.20</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-resources-plugin</artifactId>
          <version>3.3.1</version>
        </plugin>
        <plugin>
          <artifactId>maven-compiler-plugin</artifactId>
          <version>3.14.1</version>
        </plugin>
        <plugin>
          <artifactId>maven-jar-plugin</artifactId>
          <version>3.4.2</version>
          <configuration>
            <skipIfEmpty>true</skipIfEmpty>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-surefire-plugin</artifactId>
          <version>3.5.4</version>
          <configuration>
            <!-- The heap holds several copies of a 100 MiB body. The run is too short to repay the optimising compiler. -->
            <argLine>-Xmx1536m -XX:+UseSerialGC -XX:TieredStopAtLevel=1</argLine>
            <!-- Lets -Dtest name a class that only one module has. -->
            <failIfNoSpecifiedTests>false</failIfNoSpecifiedTests>
            <systemPropertyVariables>
              <maven.home>${maven.home}</maven.home>
              <examples.dir>${project.basedir}/../../../examples</examples.dir>
              <org.slf4j.simpleLogger.defaultLogLevel>off</org.slf4j.simpleLogger.defaultLogLevel>
            </systemPropertyVariables>
            <properties>
              <!-- A separate thread, because a client that waits for the broker may ignore an interrupt. -->
              <configurationParameters>
                junit.jupiter.execution.timeout.default = 60 s
                junit.jupiter.execution.timeout.thread.mode.default = SEPARATE_THREAD
              </configurationParameters>
            </properties>
            <statelessTestsetReporter implementation="org.apache.maven.plugin.surefire.extensions.junit5.JUnit5Xml30StatelessReporter">
              <usePhrasedTestCaseMethodName>true</usePhrasedTestCaseMethodName>
            </statelessTestsetReporter>
          </configuration>
        </plugin>
      </plugins>
    </pluginManagement>
  </build>
</project>
