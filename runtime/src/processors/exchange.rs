//! One round with signals in a shared cache: fetch them, change them here, swap them back.
//!
//! Each swap has a sequence number, and the cache keeps a receipt of the last. If that is ahead of
//! the component's account, a crash or a lost reply came between the swap and its commit, and the
//! receipt's memos say what the component is still owed. The account is durable before each swap,
//! so one receipt is enough.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engine::{Failure, FlowFile, Next, Outcome, Session};
use crate::gates::{Board, Entry};
use crate::services::cache::{Found, RESERVED_PREFIX, Receipt, RemoteCache, Swap};

const ACCOUNT: &str = "account";

#[derive(Serialize, Deserialize)]
pub struct Account<M> {
    receipt_key: String,
    sequence: u64,
    /// Memos of swaps that applied but whose FlowFiles have not moved yet.
    pub owed: Vec<M>,
}

impl<M: Serialize + DeserializeOwned> Account<M> {
    /// Call it before taking FlowFiles. Returns once the account is durable.
    pub fn open(session: &mut Session) -> Result<Self, Failure> {
        let account = match session.state(ACCOUNT) {
            Some(json) => serde_json::from_slice(&json)?,
            None => {
                let receipt_key = format!(
                    "{RESERVED_PREFIX}receipt:{}:{:016x}",
                    session.id(),
                    getrandom::u64().map_err(Failure::new)?
                );
                Self { receipt_key, sequence: 0, owed: Vec::new() }
            }
        };
        account.save(session)?;
        session.commit_durably()?;
        Ok(account)
    }

    pub fn save(&self, session: &mut Session) -> Result<(), Failure> {
        session.set_state(ACCOUNT, Some(serde_json::to_vec(self)?));
        Ok(())
    }
}

/// Why a round moves no FlowFile.
pub enum Setback {
    /// The account has caught up with a receipt, and must be durable before anything else.
    CaughtUp,
    Cache(Failure),
}

impl Setback {
    /// The FlowFiles are not at fault, so they wait in their order, without a penalty.
    pub fn wait_it_out(
        self,
        session: &mut Session,
        flowfiles: impl IntoIterator<Item = FlowFile>,
    ) -> Outcome {
        flowfiles.into_iter().for_each(|flowfile| session.put_back(flowfile));
        let Self::Cache(failure) = self else { return Ok(Next::After(Duration::ZERO)) };
        session.error(failure);
        Ok(Next::Yield)
    }
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self::Cache(failure)
    }
}

pub struct Exchange {
    cache: Arc<dyn RemoteCache>,
    found: BTreeMap<String, Found>,
    /// The fetched entries, to be changed.
    pub board: Board,
    /// Keys that hold something else, with the cause.
    pub unreadable: BTreeMap<String, String>,
}

impl Exchange {
    /// Also returns the value of the key `beside`, which is not an entry.
    pub fn fetch<'a, M: Serialize + DeserializeOwned>(
        cache: &Arc<dyn RemoteCache>,
        session: &mut Session,
        account: &mut Account<M>,
        keys: impl IntoIterator<Item = &'a str>,
        beside: Option<&str>,
    ) -> Result<(Self, Option<Vec<u8>>), Setback> {
        let keys: Vec<&str> = keys.into_iter().collect::<HashSet<_>>().into_iter().collect();
        let mut answers =
            cache.fetch(&[&keys[..], &[&account.receipt_key], beside.as_slice()].concat())?.into_iter();
        let found: BTreeMap<String, Found> =
            keys.iter().map(|key| key.to_string()).zip(answers.by_ref()).collect();
        if let Some(json) = answers.next().and_then(|found| found.value) {
            let receipt: Receipt = serde_json::from_slice(&json).map_err(Failure::from)?;
            if receipt.sequence > account.sequence {
                account.sequence = receipt.sequence;
                account
                    .owed
                    .extend(serde_json::from_value::<Vec<M>>(receipt.memos.into()).map_err(Failure::from)?);
                account.save(session)?;
                return Err(Setback::CaughtUp);
            }
        }
        let (mut board, mut unreadable) = (Board::default(), BTreeMap::new());
        for (key, json) in found.iter().filter_map(|(key, found)| Some((key, found.value.as_ref()?))) {
            match Entry::from_nifi(json) {
                Ok(entry) => board.restore(key, entry),
                Err(cause) => {
                    _ = unreadable
                        .insert(key.clone(), format!("the cache's key {key:?} cannot be used: {cause}"))
                }
            }
        }
        Ok((
            Self { cache: cache.clone(), found, board, unreadable },
            answers.next().and_then(|found| found.value),
        ))
    }

    /// Writes back the keys that have memos, and returns those that somebody else changed first.
    pub fn swap<M: Serialize + DeserializeOwned>(
        &self,
        account: &mut Account<M>,
        memos: &BTreeMap<String, M>,
        time_to_live: Option<Duration>,
    ) -> Result<HashSet<String>, Setback> {
        let mut swaps = Vec::new();
        for (key, found) in &self.found {
            if let Some(memo) = memos.get(key) {
                let (new, memo) =
                    (self.board.entry(key).to_nifi(), serde_json::to_value(memo).map_err(Failure::from)?);
                swaps.push(Swap { key, found, new, time_to_live, memo });
            }
        }
        if swaps.is_empty() {
            return Ok(HashSet::default());
        }
        let applied = self.cache.swap(&swaps, Some((&account.receipt_key, account.sequence + 1)))?;
        account.sequence += u64::from(applied.contains(&true));
        Ok(swaps
            .iter()
            .zip(applied)
            .filter(|(_, applied)| !applied)
            .map(|(swap, _)| swap.key.to_owned())
            .collect())
    }

    /// The keys that were fetched.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.found.keys().map(String::as_str)
    }
}
