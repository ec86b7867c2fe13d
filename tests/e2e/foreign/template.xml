<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
<template encoding-version="1.3">
  <name>Tagging</name>
  <snippet>
    <connections>
      <source><id>a</id></source><destination><id>b</id></destination>
      <selectedRelationships>success</selectedRelationships>
    </connections>
    <connections>
      <source><id>b</id></source><destination><id>c</id></destination>
      <selectedRelationships>success</selectedRelationships>
    </connections>
    <processors>
      <id>a</id><name>Receive</name><type>org.apache.nifi.processors.standard.ListenHTTP</type>
      <position><x>8.0</x><y>16.0</y></position>
      <config><properties><entry><key>Listening Port</key><value>8099</value></entry></properties></config>
    </processors>
    <processors>
      <id>b</id><name>Tag</name><type>org.apache.nifi.processors.attributes.UpdateAttribute</type>
      <config>
        <annotationData>&lt;criteria&gt;&lt;rules&gt;&lt;name&gt;big&lt;/name&gt;&lt;/rules&gt;&lt;/criteria&gt;</annotationData>
        <yieldDuration>5 sec</yieldDuration>
        <properties>
          <entry><key>Delete Attributes Expression</key></entry>
          <entry><key>blank</key><value></value></entry>
          <entry><key>padded</key><value> a &amp; b </value></entry>
        </properties>
      </config>
    </processors>
    <processors>
      <id>c</id><name>Mail</name><type>com.example.SendMail</type>
      <config><properties>
        <entry><key>Host</key><value>mail</value></entry>
        <entry><key>Password</key><value>hunter2</value></entry>
      </properties></config>
      <relationships><autoTerminate>true</autoTerminate><name>sent</name></relationships>
      <relationships><autoTerminate>false</autoTerminate><name>bounced</name></relationships>
    </processors>
  </snippet>
</template>
