use std::sync::Arc;

use sluicegate_protocol::InputRule;

use super::broker::{self, Broker, QOS_LEVELS, parse_name};
use super::link::Link;
use super::wire::{Incoming, Message, Outgoing};
use crate::engine::{
    About, Execution, Failure, Inlet, Invalid, Outcome, Processor, ProcessorType, Property, Relationship,
    Session, Setup,
};

/// A topic may have 65,535 of them, and each would be an attribute.
const MOST_SEGMENTS: usize = 256;

const FILTER: Property = Property::new(
    "Topic Filter",
    "What to subscribe to. `+` stands for one level, and a last `#` for any number.",
)
.required()
.environment();
const QOS: Property = Property::new(
    "Quality of Service",
    "With 1 or 2, a Client ID and Session State false, a crash loses nothing. With 0 it may.",
)
.one_of(QOS_LEVELS)
.default("0")
.older(&["Quality of Service(QoS)"]);
const GROUP: Property =
    Property::new("Group ID", "Consumers with the same one share the messages, by a shared subscription.");
const QUEUE_SIZE: Property =
    Property::new("Max Queue Size", "The most messages to store at a time. The rest wait at the broker.")
        .default("1000");
const DEMARCATOR: Property = Property::new(
    "Message Demarcator",
    "When set, messages that come together make one FlowFile, with this between.",
)
.environment()
.multiline()
.older(&["message-demarcator"]);
const FIELDS: Property = Property::new(
    "Add Attributes as Fields",
    "Accepted for NiFi's flows; only a Record Reader would use it.",
)
.flag(true)
.older(&["add-attributes-as-fields"]);

pub const TYPE: ProcessorType = ProcessorType {
    about: About {
        name: "ConsumeMQTT",
        help: "Subscribes to an MQTT broker and makes a FlowFile of each message, which it acknowledges once that is \
               safely stored. While its queue is full it stops reading.",
        tags: &["source", "mqtt", "broker", "subscribe", "iot"],
        properties: &[
            broker::URI,
            FILTER,
            QOS,
            broker::CLIENT_ID,
            broker::CLEAN,
            GROUP,
            broker::VERSION,
            broker::USER,
            broker::PASSWORD,
            broker::TLS,
            DEMARCATOR,
            QUEUE_SIZE,
            broker::EXPIRY,
            broker::TIMEOUT,
            broker::KEEP_ALIVE,
            broker::WILL,
            broker::WILL_TOPIC,
            broker::WILL_RETAIN,
            broker::WILL_QOS,
            broker::READER,
            broker::WRITER,
            FIELDS,
        ],
        relationships: &[("Message", "Everything received.")],
        writes_attributes: &[
            ("mqtt.broker", "The Broker URI. With a demarcator, the only attribute."),
            ("mqtt.topic", "The message's topic."),
            ("mqtt.topic.segment.N", "Each of its first 256 levels, from 0."),
            ("mqtt.qos", "The quality of service it came with."),
            ("mqtt.isDuplicate", "Whether the broker may have sent it before."),
            ("mqtt.isRetained", "Whether it is the topic's retained message."),
        ],
        input: InputRule::Forbidden,
        single_task: true,
        ..About::DEFAULT
    },
    execution: Execution::Listener,
    prepare,
};

struct ConsumeMqtt {
    broker: Broker,
    filter: String,
    qos: u8,
    batch_size: usize,
    demarcator: Option<String>,
    received: Relationship,
}

fn prepare(setup: &mut Setup) -> Result<Arc<dyn Processor>, Invalid> {
    setup.unused_relationship("parse.failure");
    let (broker, filter) = (Broker::prepare(setup), setup.parse(&FILTER, parse_filter));
    let batch_size = setup.number(&QUEUE_SIZE, 1..=u64::MAX)?.min(u16::MAX.into()) as u16;
    let (mut broker, filter) = (broker?, filter?);
    broker.greeting.most_unacknowledged = Some(batch_size);
    let shared = setup.optional(&GROUP, |group| match group.contains(['/', '+', '#']) {
        true => Err("it must not hold /, + or #".into()),
        false => parse_name(&format!("$share/{group}/{filter}")),
    });
    Ok(Arc::new(ConsumeMqtt {
        broker,
        filter: shared?.unwrap_or(filter),
        qos: setup.number(&QOS, 0..=2)? as u8,
        batch_size: batch_size.into(),
        demarcator: setup.optional_text(&DEMARCATOR)?,
        received: setup.relationship("Message"),
    }))
}

fn parse_filter(text: &str) -> Result<String, String> {
    match parse_name(text)? {
        filter if rumqttc::valid_filter(&filter) => Ok(filter),
        filter => Err(format!("in {filter:?}, + and # must be whole levels, and # the last")),
    }
}

impl Processor for ConsumeMqtt {
    fn run(&self, session: &mut Session) -> Outcome {
        session.serve(|inlet| async move {
            let mut link = tokio::select! {
                () = inlet.stopped() => return Ok(()),
                link = Link::open(&self.broker) => link.map_err(Failure::new)?,
            };
            self.consume(&mut link, &inlet).await?;
            link.close().await;
            Ok(())
        })
    }
}

impl ConsumeMqtt {
    async fn consume(&self, link: &mut Link, inlet: &Inlet) -> Result<(), Failure> {
        let trouble = |cause: String| Failure::new(self.broker.trouble(cause));
        link.queue(Outgoing::Subscribe(&self.filter, self.qos)).map_err(trouble)?;
        loop {
            let messages = tokio::select! {
                biased;
                () = inlet.stopped() => return Ok(()),
                messages = self.gather(link, inlet) => messages.map_err(trouble)?,
            };
            if messages.is_empty() {
                continue;
            }
            let room = tokio::select! {
                biased;
                room = inlet.session_when(|_| true) => room,
                cause = link.hold() => return Err(trouble(cause)),
            };
            let Ok(mut session) = room else { return Ok(()) };
            self.store(&mut session, &messages)?;
            inlet.commit(session).await?;
            for message in messages {
                link.queue(Outgoing::Acknowledge(message.id, message.qos)).map_err(trouble)?;
            }
            link.flush().await.map_err(trouble)?;
        }
    }

    /// Waits for a packet, and takes those that came with it too.
    async fn gather(&self, link: &mut Link, inlet: &Inlet) -> Result<Vec<Message>, String> {
        let (mut messages, mut next) = (Vec::new(), Some(link.receive().await?));
        while let Some(packet) = next {
            match packet {
                Incoming::Message(message) => messages.push(message),
                Incoming::Released(id) => link.queue(Outgoing::Complete(id))?,
                Incoming::Subscribed(qos) => {
                    inlet.listening();
                    if qos < self.qos {
                        inlet.warn(self.broker.trouble(format_args!("it grants only QoS {qos}")));
                    }
                }
                _ => {}
            }
            next = if messages.len() < self.batch_size { link.arrived()? } else { None };
        }
        Ok(messages)
    }

    fn store(&self, session: &mut Session, messages: &[Message]) -> Result<(), Failure> {
        let origin = &*self.broker.uris;
        if let Some(demarcator) = &self.demarcator {
            let payloads = Vec::from_iter(messages.iter().map(|message| &*message.payload));
            let mut flowfile = session.receive(origin);
            flowfile.set("mqtt.broker", origin);
            flowfile.set_content(session.content(&payloads.join(demarcator.as_bytes()))?);
            session.transfer(flowfile, self.received);
            return Ok(());
        }
        for message in messages {
            let mut flowfile = session.receive(origin);
            flowfile.set("mqtt.broker", origin);
            flowfile.set("mqtt.topic", &*message.topic);
            for (index, segment) in message.topic.split('/').take(MOST_SEGMENTS).enumerate() {
                flowfile.set(format!("mqtt.topic.segment.{index}"), segment);
            }
            flowfile.set("mqtt.qos", message.qos.to_string());
            flowfile.set("mqtt.isDuplicate", message.is_duplicate.to_string());
            flowfile.set("mqtt.isRetained", message.is_retained.to_string());
            flowfile.set_content(session.content(&message.payload)?);
            session.transfer(flowfile, self.received);
        }
        Ok(())
    }
}
