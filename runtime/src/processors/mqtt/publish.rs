use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::broker::{self, Broker, parse_topic};
use super::link::{Link, SILENT};
use super::wire::{Incoming, Limits, Message, Outgoing};
use crate::engine::{
    About, Execution, Failure, FlowFile, Invalid, Outcome, Processor, ProcessorType, Property, Session,
    Setup, Waker, parse_number,
};
use crate::expression::Template;
use crate::processors::publishing::{Outlet, evaluate, wait_out};
use crate::services::messages::{Fate, Parcel};

/// The most that a packet adds to its topic and payload.
const OVERHEAD: usize = 10;
const WRITE_SIZE: usize = 64 << 10;

const TOPIC: Property = Property::new("Topic", "The topic to publish to.").required().attributes();
const QOS: Property = Property::new(
    "Quality of Service",
    "0, 1 or 2. With 1 or 2 a FlowFile counts as sent once the broker has acknowledged it.",
)
.required()
.attributes()
.older(&["Quality of Service(QoS)"]);
const RETAIN: Property =
    Property::new("Retain Message", "`true` has the broker keep it for later subscribers; else `false`.")
        .required()
        .attributes();
const DEMARCATOR: Property =
    Property::new("Message Demarcator", "Splits the content into messages, leaving out empty ones.")
        .attributes()
        .multiline()
        .older(&["message-demarcator"]);

pub const TYPE: ProcessorType = ProcessorType {
    about: About {
        name: "PublishMQTT",
        help: "Sends each FlowFile to an MQTT broker, as one message or several. \
               While the broker cannot be reached, FlowFiles stay queued.",
        tags: &["sink", "mqtt", "broker", "iot"],
        properties: &[
            broker::URI,
            TOPIC,
            QOS,
            RETAIN,
            DEMARCATOR,
            broker::VERSION,
            broker::USER,
            broker::PASSWORD,
            broker::TLS,
            broker::CLIENT_ID,
            broker::CLEAN,
            broker::EXPIRY,
            broker::TIMEOUT,
            broker::KEEP_ALIVE,
            broker::WILL,
            broker::WILL_TOPIC,
            broker::WILL_RETAIN,
            broker::WILL_QOS,
            broker::READER,
            broker::WRITER,
        ],
        relationships: &[
            ("success", "The broker has all of it."),
            (
                "failure",
                "It cannot be sent as it is: its topic has a wildcard, say, or the broker refused it.",
            ),
        ],
        writes_attributes: &[("error.message", "On `failure`, the cause.")],
        ..About::DEFAULT
    },
    execution: Execution::Sink,
    prepare,
};

struct PublishMqtt {
    broker: Broker,
    topic: Template,
    qos: Template,
    retain: Template,
    outlet: Outlet,
    /// To the task that owns the connection.
    courier: Mutex<Option<mpsc::UnboundedSender<Errand>>>,
}

type Parcels = Vec<Parcel<Message>>;
type Errand = (Parcels, oneshot::Sender<(Parcels, Result<(), String>)>);

fn prepare(setup: &mut Setup) -> Result<Arc<dyn Processor>, Invalid> {
    let (topic, qos) = (setup.checked_template(&TOPIC, parse_topic), setup.checked_template(&QOS, parse_qos));
    let (retain, broker) = (setup.checked_template(&RETAIN, parse_retain), Broker::prepare(setup)?);
    Ok(Arc::new(PublishMqtt {
        outlet: Outlet::new(setup, broker.to_string(), &DEMARCATOR)?,
        broker,
        topic: topic?,
        qos: qos?,
        retain: retain?,
        courier: Mutex::new(None),
    }))
}

fn parse_qos(text: &str) -> Result<u8, String> {
    parse_number(text, 0..=2).map(|qos| qos as u8)
}

fn parse_retain(text: &str) -> Result<bool, String> {
    text.trim().to_ascii_lowercase().parse().map_err(|_| format!("{text:?} is not true or false"))
}

fn value<T>(
    property: &Property,
    template: &Template,
    flowfile: &FlowFile,
    parse: fn(&str) -> Result<T, String>,
) -> Result<T, Failure> {
    parse(&evaluate(template, flowfile)?).map_err(|cause| Failure::new(format!("{}: {cause}", property.name)))
}

impl Processor for PublishMqtt {
    fn run(&self, session: &mut Session) -> Outcome {
        let mut slot = self.courier.lock();
        let courier = match slot.take().filter(|courier| !courier.is_closed()) {
            Some(courier) => slot.insert(courier),
            None => {
                let ((courier, errands), waker) = (mpsc::unbounded_channel(), session.waker());
                session.waiting_on(&self.broker);
                let start = async {
                    Link::open(&self.broker).await.map(|link| tokio::spawn(carry(link, errands, waker)))
                };
                if let Err(trouble) = session.block_on(start)? {
                    return wait_out(session, &trouble);
                }
                session.recovered();
                slot.insert(courier)
            }
        };
        let address = |flowfile: &FlowFile| {
            Ok(Message {
                topic: value(&TOPIC, &self.topic, flowfile, parse_topic)?,
                qos: value(&QOS, &self.qos, flowfile, parse_qos)?,
                is_retained: value(&RETAIN, &self.retain, flowfile, parse_retain)?,
                ..Message::default()
            })
        };
        self.outlet.run(session, address, |session, parcels| {
            let (reply, answer) = oneshot::channel();
            let _ = courier.send((parcels.clone(), reply));
            let outcome = match session.block_on(answer)? {
                Ok((settled, outcome)) => {
                    *parcels = settled;
                    outcome
                }
                Err(_) => Err("the connection was lost".into()),
            };
            Ok(outcome.map_err(|cause| self.broker.trouble(cause)))
        })
    }
}

/// Keeps the connection alive between runs, until it fails or the processor has stopped.
async fn carry(mut link: Link, mut errands: mpsc::UnboundedReceiver<Errand>, node: Waker) {
    loop {
        tokio::select! {
            biased;
            packet = link.receive() => match packet {
                Ok(_) if node.is_running() == Some(true) => {}
                Ok(_) => break,
                Err(_) => return,
            },
            errand = errands.recv() => {
                let Some((mut parcels, reply)) = errand else { break };
                let outcome = publish(&mut link, &mut parcels).await;
                let has_failed = outcome.is_err();
                let _ = reply.send((parcels, outcome));
                if has_failed {
                    return;
                }
            }
        }
    }
    drop(errands);
    link.close().await;
}

async fn publish(link: &mut Link, parcels: &mut Parcels) -> Result<(), String> {
    let (mut in_flight, mut queued) = (HashMap::new(), 0);
    let outcome = send(link, parcels, &mut in_flight, &mut queued).await;
    // What was acknowledged before a failure is not sent again.
    let settled = in_flight.into_values().min().unwrap_or(queued).min(queued);
    for parcel in parcels[..settled].iter_mut().filter(|it| it.fate == Fate::Waiting) {
        if outcome.is_ok() || parcel.envelope.qos > 0 {
            parcel.fate = Fate::Sent;
        }
    }
    outcome
}

/// `in_flight` has each unanswered message's parcel, and `queued` counts the parcels that have gone out whole.
async fn send(
    link: &mut Link,
    parcels: &mut Parcels,
    in_flight: &mut HashMap<u16, usize>,
    queued: &mut usize,
) -> Result<(), String> {
    let (mut id, mut needs_ping) = (0u16, false);
    for index in 0..parcels.len() {
        *queued = index;
        if let Some(cause) = exceeded_limit(&parcels[index], &link.limits) {
            parcels[index].fate = Fate::Refused(cause);
            continue;
        }
        for payload in parcels[index].messages() {
            let mut message = Message { payload, ..parcels[index].envelope.clone() };
            if message.qos == 0 {
                needs_ping = true;
            } else {
                while in_flight.len() >= link.limits.in_flight {
                    settle(link, in_flight, parcels).await?;
                }
                while id == 0 || in_flight.contains_key(&id) {
                    id = id.wrapping_add(1);
                }
                in_flight.insert(id, index);
                (message.id, id) = (id, id.wrapping_add(1));
            }
            link.queue(Outgoing::Publish(message))?;
            if link.queued_bytes() >= WRITE_SIZE {
                link.flush().await?;
            }
        }
    }
    *queued = parcels.len();
    if needs_ping {
        // Nothing acknowledges QoS 0, but the answer to a ping shows that the broker has read it.
        link.queue_ping()?;
    }
    while !in_flight.is_empty() || link.unanswered_pings > 0 {
        settle(link, in_flight, parcels).await?;
    }
    Ok(())
}

fn exceeded_limit(parcel: &Parcel<Message>, limits: &Limits) -> Option<String> {
    let Message { topic, qos, is_retained, .. } = &parcel.envelope;
    if *qos > limits.qos {
        Some(format!("the broker allows no QoS above {}", limits.qos))
    } else if *is_retained && !limits.retains {
        Some("the broker retains no messages".into())
    } else {
        let is_large =
            parcel.messages().any(|payload| topic.len() + payload.len() + OVERHEAD > limits.packet_size);
        is_large.then(|| format!("the broker allows no packet above {} bytes", limits.packet_size))
    }
}

/// Waits until a message has its last answer or, with none in flight, for any packet.
async fn settle(
    link: &mut Link,
    in_flight: &mut HashMap<u16, usize>,
    parcels: &mut Parcels,
) -> Result<(), String> {
    let deadline = Instant::now() + link.timeout;
    loop {
        match tokio::time::timeout_at(deadline, link.receive()).await.map_err(|_| SILENT)?? {
            Incoming::Received(id) => link.queue(Outgoing::Release(id))?,
            Incoming::Settled(id, refusal) => {
                if let (Some(index), Some(cause)) = (in_flight.remove(&id), refusal) {
                    parcels[index].fate = Fate::Refused(format!("the broker: {cause}"));
                }
                return Ok(());
            }
            _ if in_flight.is_empty() => return Ok(()),
            _ => {}
        }
    }
}
