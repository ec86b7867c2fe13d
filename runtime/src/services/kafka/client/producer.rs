//! Sends batches of parcels, and learns what became of each.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use krafka::error::ErrorCode;
use krafka::producer::{Acks, DeliveryHandle, RoundRobinPartitioner, TransactionalProducer};
use krafka::{CloseOptions, Compression, KrafkaError, Record};
use tokio::time::timeout;

use crate::services::kafka::Cluster;
use crate::services::messages::{Fate, Parcel};

const MOST_UNACKNOWLEDGED: usize = 10_000;
const METADATA_AGE: Duration = Duration::from_secs(300);
const CLOSING: Duration = Duration::from_secs(1);
/// The errors for which a message is to blame.
const REFUSALS: [ErrorCode; 6] = [
    ErrorCode::MessageTooLarge,
    ErrorCode::RecordListTooLarge,
    ErrorCode::InvalidRecord,
    ErrorCode::InvalidTopic,
    ErrorCode::UnknownTopicOrPartition,
    ErrorCode::TopicAuthorizationFailed,
];

pub struct Delivery {
    /// `all`, `1` or `0`.
    pub acks: String,
    pub compression: String,
    pub request_size: usize,
    pub round_robin: bool,
}

pub struct Envelope {
    pub topic: String,
    pub partition: Partition,
    pub key: Option<Bytes>,
    pub headers: Vec<(String, Option<Bytes>)>,
    pub is_tombstone: bool,
}

#[derive(Clone, Copy)]
pub enum Partition {
    Any,
    Exactly(i32),
    /// The remainder of this by the topic's number of partitions.
    Hashed(u32),
}

pub struct Producer {
    cluster: Arc<Cluster>,
    sender: Sender,
}

enum Sender {
    Plain(Box<krafka::producer::Producer>),
    Transactional(Box<TransactionalProducer>),
}

impl Producer {
    pub async fn connect(
        cluster: Arc<Cluster>,
        delivery: &Delivery,
        transactional_id: Option<String>,
    ) -> Result<Self, String> {
        let acks = match &*delivery.acks {
            "0" => Acks::None,
            "1" => Acks::Leader,
            _ => Acks::All,
        };
        let kafka = cluster.connect(METADATA_AGE).await?;
        let mut builder = kafka
            .producer()
            .metrics_push(false)
            .acks(acks)
            .idempotent(acks == Acks::All)
            .compression(match &*delivery.compression {
                "gzip" => Compression::Gzip,
                "snappy" => Compression::Snappy,
                "lz4" => Compression::Lz4,
                "zstd" => Compression::Zstd,
                _ => Compression::None,
            })
            .max_request_size(delivery.request_size)
            .buffer_memory(delivery.request_size.max(32 << 20))
            .batch_size(cluster.tuning.batch_size.min(delivery.request_size))
            .linger(cluster.tuning.linger)
            .max_block(cluster.metadata_wait)
            .delivery_timeout(cluster.timeout + cluster.tuning.linger);
        if delivery.round_robin {
            builder = builder.partitioner(RoundRobinPartitioner::new());
        }
        let sender = match transactional_id {
            Some(id) => Sender::Transactional(Box::new(cluster.ask(builder.build_transactional(id)).await?)),
            None => Sender::Plain(Box::new(cluster.ask(builder.build()).await?)),
        };
        Ok(Self { cluster, sender })
    }

    /// After an error, close it.
    pub async fn publish(&self, parcels: &mut [Parcel<Envelope>]) -> Result<(), String> {
        let Sender::Transactional(transaction) = &self.sender else {
            return self.send(parcels).await.map(|()| mark_sent(parcels));
        };
        let refused = |parcels: &[Parcel<Envelope>]| {
            parcels.iter().filter(|parcel| matches!(parcel.fate, Fate::Refused(_))).count()
        };
        let mut pending = vec![(0, parcels.len())];
        while let Some((start, end)) = pending.pop() {
            let batch = &mut parcels[start..end];
            let refused_before = refused(batch);
            if refused_before == batch.len() {
                continue;
            }
            transaction.begin().map_err(|error| self.cluster.trouble(error))?;
            match self.send(batch).await {
                Ok(()) if refused(batch) == refused_before => {
                    self.cluster.ask(transaction.commit()).await?;
                    mark_sent(batch);
                    continue;
                }
                // No part of a refused FlowFile may show, so the others go again without it.
                Ok(()) => pending.push((start, end)),
                // The client blames a refusal on the whole transaction, and gives its code only as text.
                Err(cause)
                    if REFUSALS.iter().any(|code| cause.contains(&format!("failed with {code:?}"))) =>
                {
                    match batch {
                        [culprit] => culprit.fate = Fate::Refused(cause),
                        _ => pending.extend([(start.midpoint(end), end), (start, start.midpoint(end))]),
                    }
                }
                Err(trouble) => return Err(trouble),
            }
            self.cluster.ask(transaction.abort()).await?;
        }
        Ok(())
    }

    /// Marks what is refused. After `Ok`, the rest is acknowledged.
    async fn send(&self, parcels: &mut [Parcel<Envelope>]) -> Result<(), String> {
        let mut unacknowledged = VecDeque::new();
        // Learning that a topic is absent takes the whole wait for metadata, so it is learnt once.
        let mut partition_counts = HashMap::new();
        for index in 0..parcels.len() {
            if parcels[index].fate != Fate::Waiting {
                continue;
            }
            let topic = &parcels[index].envelope.topic;
            if !partition_counts.contains_key(topic) {
                partition_counts.insert(topic.clone(), self.count_partitions(topic).await?);
            }
            let count = match &partition_counts[topic] {
                Ok(count) => *count,
                Err(cause) => {
                    parcels[index].fate = Fate::Refused(cause.clone());
                    continue;
                }
            };
            for message in parcels[index].messages() {
                let record = parcels[index].envelope.record(message, count);
                let enqueued = match &self.sender {
                    Sender::Plain(sender) => sender.enqueue(record).await,
                    Sender::Transactional(sender) => sender.enqueue(record).await,
                };
                match enqueued {
                    Ok(handle) => unacknowledged.push_back((index, handle)),
                    Err(error) => {
                        // An earlier refusal may be what spoilt the transaction.
                        let cause =
                            self.refusal(error).map(|cause| parcels[index].fate = Fate::Refused(cause));
                        self.collect(&mut unacknowledged, 0, parcels).await?;
                        cause?;
                        break;
                    }
                }
                self.collect(&mut unacknowledged, MOST_UNACKNOWLEDGED, parcels).await?;
            }
        }
        self.collect(&mut unacknowledged, 0, parcels).await
    }

    /// The inner error is a refusal of the topic.
    async fn count_partitions(&self, topic: &str) -> Result<Result<u32, String>, String> {
        let partitions = match &self.sender {
            Sender::Plain(sender) => timeout(self.cluster.timeout, sender.partitions_for(topic)).await,
            Sender::Transactional(sender) => {
                timeout(self.cluster.timeout, sender.partitions_for(topic)).await
            }
        };
        match partitions.unwrap_or_else(|_| Err(KrafkaError::timeout("metadata"))) {
            Ok(partitions) => Ok(Ok(partitions.len().max(1) as u32)),
            Err(error) => self.refusal(error).map(Err),
        }
    }

    /// Waits for acknowledgements until only `keep` are outstanding.
    async fn collect(
        &self,
        unacknowledged: &mut VecDeque<(usize, DeliveryHandle)>,
        keep: usize,
        parcels: &mut [Parcel<Envelope>],
    ) -> Result<(), String> {
        for (index, handle) in unacknowledged.drain(..unacknowledged.len().saturating_sub(keep)) {
            match timeout(self.cluster.ack_wait + self.cluster.tuning.linger, handle).await {
                Ok(Ok(_)) => {}
                Ok(Err(error)) => parcels[index].fate = Fate::Refused(self.refusal(error)?),
                Err(_) => return Err(self.cluster.trouble("no answer within the Acknowledgment Wait Time")),
            }
        }
        Ok(())
    }

    /// `Ok` if the message is to blame, `Err` if the cluster is.
    fn refusal(&self, error: KrafkaError) -> Result<String, String> {
        let is_refusal = match &error {
            KrafkaError::Config { .. } | KrafkaError::UnknownTopic { .. } => true,
            KrafkaError::Protocol { .. } => !error.is_retriable(),
            KrafkaError::Broker { code, .. } => REFUSALS.contains(code),
            _ => false,
        };
        if is_refusal { Ok(self.cluster.trouble(error)) } else { Err(self.cluster.trouble(error)) }
    }

    pub async fn close(self) {
        let options = CloseOptions::new().timeout(CLOSING);
        let _ = match self.sender {
            Sender::Plain(sender) => sender.close_with(options).await,
            Sender::Transactional(sender) => sender.close_with(options).await,
        };
    }
}

fn mark_sent(parcels: &mut [Parcel<Envelope>]) {
    parcels.iter_mut().filter(|it| it.fate == Fate::Waiting).for_each(|it| it.fate = Fate::Sent);
}

impl Envelope {
    fn record(&self, value: Bytes, partitions: u32) -> Record {
        let mut record = Record::new(&*self.topic, value);
        (record.key, record.headers) = (self.key.clone(), self.headers.clone());
        record.partition = match self.partition {
            Partition::Any => None,
            Partition::Exactly(partition) => Some(partition),
            Partition::Hashed(hash) => Some((hash % partitions) as i32),
        };
        if self.is_tombstone { record.without_value() } else { record }
    }
}
