//! The store on a Qdrant server, one collection a bank.

mod link;
mod wire;

use std::time::Duration;

use expweaver_memory::{Entry, EntryId, KEY, KeyFault};
use qdrant_client::qdrant::{
    CountPoints, DeleteCollection, DeletePoints, GetCollectionInfoRequest, ListCollectionsRequest,
    PointId, PointsOperationResponse, Query, QueryPoints, ScrollPoints, SearchParams, UpdateStatus,
    UpsertPoints,
};
use tonic::{Code, Status};

use crate::{Store, StoreError, point};
use link::Link;

const DEADLINE: Duration = Duration::from_secs(60);

/// Entries asked for in one request, which bounds what the server has to gather.
const PAGE: usize = 256;

/// Ids removed in one request: under 1 MiB.
const REMOVALS: usize = 65_536;

/// A bank in a collection of a Qdrant server.
///
/// A failed call is not repeated, but the next one reconnects.
#[derive(Debug)]
pub struct ServerStore {
    link: Link,
    collection: String,
    /// `None` while the collection does not exist.
    dimensions: Option<usize>,
}

impl ServerStore {
    /// Connects to the gRPC port at `url`, with TLS and the system's roots if it is `https`.
    ///
    /// Fails if the server does not answer or refuses the key, and if `collection` exists and
    /// is not a bank, since [`Store::reset`] would delete it. An existing bank is usable as it is.
    pub fn connect(url: &str, api_key: Option<&str>, collection: &str) -> Result<Self, StoreError> {
        Self::connect_with_deadline(url, api_key, collection, DEADLINE)
    }

    /// [`Self::connect`], with a time limit for each request in place of 60 seconds.
    ///
    /// A link that has gone silent is given up within half of it.
    pub fn connect_with_deadline(
        url: &str,
        api_key: Option<&str>,
        collection: &str,
        deadline: Duration,
    ) -> Result<Self, StoreError> {
        if collection.is_empty() {
            return Err(StoreError::Settings("the collection has no name".into()));
        }
        let mut store = Self {
            link: Link::open(url, api_key, deadline)?,
            collection: collection.to_owned(),
            dimensions: None,
        };
        store.dimensions = store.existing_dimensions()?;
        Ok(store)
    }

    /// Deletes the collection, if it exists.
    pub fn delete_collection(&mut self) -> Result<(), StoreError> {
        self.dimensions = None;
        self.delete(self.collection.clone())
    }

    /// Deletes the server's other collections whose names `is_obsolete` picks.
    pub fn delete_others(&self, is_obsolete: impl Fn(&str) -> bool) -> Result<(), StoreError> {
        let mut client = self.link.collections();
        let listed = self.link.call(async move { client.list(ListCollectionsRequest {}).await });
        let names = listed
            .map_err(|status| self.failure("list", &status))?
            .collections
            .into_iter()
            .map(|each| each.name);
        names
            .filter(|name| *name != self.collection && is_obsolete(name))
            .try_for_each(|name| self.delete(name))
    }

    fn delete(&self, collection_name: String) -> Result<(), StoreError> {
        let request = DeleteCollection { collection_name, timeout: None };
        let mut client = self.link.collections();
        match self.link.call(async move { client.delete(request).await }) {
            Err(status) if status.code() != Code::NotFound => Err(self.failure("delete", &status)),
            _ => Ok(()),
        }
    }

    /// Unlike Qdrant's health check, this request needs the API key, and so proves it.
    fn existing_dimensions(&self) -> Result<Option<usize>, StoreError> {
        let request = GetCollectionInfoRequest { collection_name: self.collection.clone() };
        let mut client = self.link.collections();
        match self.link.call(async move { client.get(request).await }) {
            Ok(reply) => wire::bank_dimensions(reply).map(Some).ok_or_else(|| {
                StoreError::Settings(format!(
                    "collection `{}` at {} holds something other than a bank; choose another name",
                    self.collection,
                    self.link.url()
                ))
            }),
            Err(status) if status.code() == Code::NotFound => Ok(None),
            Err(status) if status.code() == Code::Unimplemented => Err(StoreError::Unreachable {
                url: self.link.url().to_owned(),
                cause: "what listens there is not Qdrant's gRPC service".into(),
            }),
            Err(status) => Err(self.failure("describe", &status)),
        }
    }

    fn dimensions(&self) -> Result<usize, StoreError> {
        self.dimensions.ok_or(StoreError::NoBank)
    }

    fn upsert(&self, entries: &[Entry]) -> Result<(), StoreError> {
        let request = UpsertPoints {
            collection_name: self.collection.clone(),
            // Without it the server answers before its log is flushed or the change is visible.
            wait: Some(true),
            points: entries.iter().map(wire::encode).collect(),
            ..UpsertPoints::default()
        };
        let mut client = self.link.points();
        let reply = self.link.call(async move { client.upsert(request).await });
        self.completed("write to", reply)
    }

    fn remove(&self, ids: &[EntryId]) -> Result<(), StoreError> {
        let ids: Vec<PointId> = ids.iter().map(|id| id.0.into()).collect();
        let request = DeletePoints {
            collection_name: self.collection.clone(),
            wait: Some(true),
            points: Some(wire::selector(ids)),
            ..DeletePoints::default()
        };
        let mut client = self.link.points();
        let reply = self.link.call(async move { client.delete(request).await });
        self.completed("remove from", reply)
    }

    /// A server that tires of waiting still answers OK, with another status inside.
    fn completed(
        &self,
        action: &'static str,
        reply: Result<PointsOperationResponse, Status>,
    ) -> Result<(), StoreError> {
        let reply = reply.map_err(|status| self.failure(action, &status))?;
        match reply.result.unwrap_or_default().status() {
            UpdateStatus::Completed => Ok(()),
            other => Err(self.refusal(action, format!("it answered {}", other.as_str_name()))),
        }
    }

    fn failure(&self, action: &'static str, status: &Status) -> StoreError {
        let (url, cause) = (self.link.url().to_owned(), self.link.describe(status));
        // A status with a source was made on this side, from a failure of the transport.
        let transport = std::error::Error::source(status).is_some();
        match status.code() {
            Code::Unauthenticated | Code::PermissionDenied => StoreError::Denied { url, cause },
            Code::Unavailable | Code::DeadlineExceeded => StoreError::Unreachable { url, cause },
            _ if transport => StoreError::Unreachable { url, cause },
            _ => self.refusal(action, cause),
        }
    }

    fn refusal(&self, action: &'static str, cause: String) -> StoreError {
        StoreError::Server {
            url: self.link.url().to_owned(),
            action,
            collection: self.collection.clone(),
            cause,
        }
    }
}

impl Store for ServerStore {
    fn reset(&mut self, dimensions: usize) -> Result<(), StoreError> {
        point::check_dimensions(dimensions)?;
        self.delete_collection()?;
        let request = wire::bank_collection(&self.collection, dimensions);
        let mut client = self.link.collections();
        self.link
            .call(async move { client.create(request).await })
            .map_err(|status| self.failure("create", &status))?;
        self.dimensions = Some(dimensions);
        Ok(())
    }

    fn write(&mut self, added: &[Entry], removed: &[EntryId]) -> Result<(), StoreError> {
        point::check_entries(added, self.dimensions()?)?;
        point::batches(added).try_for_each(|batch| self.upsert(batch))?;
        removed.chunks(REMOVALS).try_for_each(|ids| self.remove(ids))
    }

    fn count(&self) -> Result<usize, StoreError> {
        self.dimensions()?;
        let request = CountPoints {
            collection_name: self.collection.clone(),
            exact: Some(true),
            ..CountPoints::default()
        };
        let mut client = self.link.points();
        let reply = self.link.call(async move { client.count(request).await });
        let reply = reply.map_err(|status| self.failure("count", &status))?;
        Ok(reply.result.unwrap_or_default().count as usize)
    }

    fn scroll(&self, after: Option<EntryId>, limit: usize) -> Result<Vec<Entry>, StoreError> {
        self.dimensions()?;
        let mut entries = Vec::new();
        let mut offset = point::first_id_after(after).map(PointId::from);
        while offset.is_some() && entries.len() < limit {
            let request = ScrollPoints {
                collection_name: self.collection.clone(),
                offset,
                limit: Some(PAGE.min(limit - entries.len()) as u32),
                with_payload: Some(true.into()),
                with_vectors: Some(true.into()),
                ..ScrollPoints::default()
            };
            let mut client = self.link.points();
            let reply = self.link.call(async move { client.scroll(request).await });
            let page = reply.map_err(|status| self.failure("read", &status))?;
            for point in page.result {
                entries.push(wire::decode(point.id, point.vectors, point.payload)?);
            }
            offset = page.next_page_offset;
        }
        Ok(entries)
    }

    fn search(&self, key: &[f32], mut limit: usize) -> Result<Vec<(f32, Entry)>, StoreError> {
        KeyFault::check(key, self.dimensions()?).map_err(StoreError::SearchKey)?;
        // The server allocates for the limit, and does not take zero.
        if limit > PAGE {
            limit = limit.min(self.count()?);
        }
        if limit == 0 {
            return Ok(Vec::new());
        }
        let request = QueryPoints {
            collection_name: self.collection.clone(),
            query: Some(Query::new_nearest(key.to_vec())),
            using: Some(KEY.to_owned()),
            params: Some(SearchParams { exact: Some(true), ..SearchParams::default() }),
            limit: Some(limit as u64),
            with_payload: Some(true.into()),
            with_vectors: Some(true.into()),
            ..QueryPoints::default()
        };
        let mut client = self.link.points();
        let reply = self.link.call(async move { client.query(request).await });
        let hits = reply.map_err(|status| self.failure("search", &status))?;
        hits.result
            .into_iter()
            .map(|hit| Ok((hit.score, wire::decode(hit.id, hit.vectors, hit.payload)?)))
            .collect()
    }
}
