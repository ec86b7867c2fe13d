<?xml version="1.0" encoding="UTF-8" standalone="no"?>
<flowController encoding-version="1.4">
  <parameterContexts>
    <parameterContext>
      <id>p</id><name>All</name>
      <parameter><name>text</name><sensitive>false</sensitive><value>tick</value></parameter>
      <parameter><name>key</name><sensitive>true</sensitive><value>enc{0a}</value></parameter>
    </parameterContext>
  </parameterContexts>
  <rootGroup>
    <id>r</id><name>Clock</name><parameterContextId>p</parameterContextId>
    <processor>
      <id>a</id><name>Tick</name><position x="3.0" y="4.0"/>
      <class>org.apache.nifi.processors.standard.GenerateFlowFile</class>
      <schedulingPeriod>0 sec</schedulingPeriod><schedulingStrategy>TIMER_DRIVEN</schedulingStrategy>
      <runDurationNanos>25000000</runDurationNanos><scheduledState>RUNNING</scheduledState>
      <property><name>generate-ff-custom-text</name><value>#{text}</value></property>
      <property><name>mime-type</name></property>
    </processor>
    <funnel><id>f</id><position x="3.0" y="400.0"/></funnel>
    <connection>
      <id>c</id><bendPoints><bendPoint x="7.0" y="9.0"/></bendPoints>
      <sourceId>a</sourceId><destinationId>f</destinationId><relationship>success</relationship>
      <maxWorkQueueSize>0</maxWorkQueueSize>
    </connection>
    <template encoding-version="1.3"><name>Stored</name><snippet><processors><id>x</id></processors></snippet></template>
  </rootGroup>
</flowController>
