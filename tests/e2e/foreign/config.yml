Flow Controller:
  name: Edge
Processors:
- name: Collect
  class: GetFile
  scheduling strategy: CRON_DRIVEN
  scheduling period: 0 0 2 * * ?
  Properties:
    Input Directory: in
    Keep Source File: true
    Path Filter:
    Maximum File Size: 0 B
- name: Stamp
  class: org.apache.nifi.minifi.processors.UpdateAttribute
  scheduling strategy: EVENT_DRIVEN
  Properties:
    release: 1.10
    mode: 0644
    answer: no
Connections:
- name: Collect/success/Stamp
  source name: Collect
  source relationship name: success
  destination name: Stamp
- name: Upload
  source name: Stamp
  source relationship names: [success]
  destination name: port-7
Remote Processing Groups:
- name: Centre
  url: http://127.0.0.1:9/nifi
  Input Ports:
  - id: port-7
    name: From the edge
    use compression: true
