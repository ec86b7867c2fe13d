MiNiFi Config Version: 3
Processors:
- name: Old consumer
  class: org.apache.nifi.processors.kafka.pubsub.ConsumeKafka_2_6
  auto-terminated relationships list: [success]
  Properties:
    bootstrap.servers: 127.0.0.1:9
    security.protocol: SASL_PLAINTEXT
    sasl.mechanism: PLAIN
    sasl.username: shop
    sasl.password: hunter2
    sasl.kerberos.principal:
    topic: orders.*
    topic_type: pattern
    group.id: sorters
    honor-transactions: false
    Communications Timeout: 20 secs
    header-name-regex: trace.*
    message-header-encoding: UTF-8
    message-demarcator: "|"
    separate-by-key: true
    client.id: till
- name: Native subscriber
  class: ConsumeMQTT
  Properties:
    Broker URI: 127.0.0.1:9
    Topic: till/+
    MQTT Version: 5.0
    Clean Start: false
    Client ID: till
    Keep Alive Interval: 2 min
- name: Old publisher
  class: org.apache.nifi.processors.kafka.pubsub.PublishKafka_0_10
  auto-terminated relationships list: [failure]
  Properties:
    bootstrap.servers:
    topic: sorted
    acks: 0
    kafka-key: ${id}
    key-attribute-encoding: hex
    partitioner.class: org.apache.nifi.processors.kafka.pubsub.Partitioners$RoundRobinPartitioner
    partition: unused
- name: Native publisher
  class: org.apache.nifi.processors.standard.PublishKafka
  auto-terminated relationships list: [failure]
  Properties:
    Known Brokers: 127.0.0.1:9
    Topic Name: copies
    Client Name: edge
    Compress Codec: gzip
    Queue Buffering Max Time: 50 msec
    Batch Size: 10
- name: Native announcer
  class: org.apache.nifi.processors.standard.PublishMQTT
  auto-terminated relationships list: [failure]
  Properties: {Broker URI: "127.0.0.1:9", Topic: done, MQTT Version: 3.x AUTO}
- name: Old announcer
  class: org.apache.nifi.processors.mqtt.PublishMQTT
  auto-terminated relationships list: [success, failure]
  Properties:
    Broker URI: tcp://127.0.0.1:9
    Topic: done
    Quality of Service(QoS): 2
    Retain Message: true
    Connection Timeout (seconds): 7
Connections:
- {source name: Native subscriber, source relationship name: success, destination name: Old publisher}
- {source name: Old publisher, source relationship name: success, destination name: Native publisher}
- {source name: Native publisher, source relationship name: success, destination name: Native announcer}
- {source name: Native announcer, source relationship name: success, destination name: Old announcer}
