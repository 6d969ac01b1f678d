//! Conversions to and from Qdrant's messages.

use std::collections::HashMap;

use expweaver_memory::{Entry, KEY};
use qdrant_client::Payload;
use qdrant_client::qdrant::point_id::PointIdOptions;
use qdrant_client::qdrant::points_selector::PointsSelectorOneOf;
use qdrant_client::qdrant::vector_output::Vector;
use qdrant_client::qdrant::vectors_config::Config;
use qdrant_client::qdrant::vectors_output::VectorsOptions;
use qdrant_client::qdrant::{
    CreateCollection, Distance, GetCollectionInfoResponse, HnswConfigDiff, PointId, PointStruct,
    PointsIdsList, PointsSelector, Value, VectorParams, VectorParamsMap, VectorsConfig,
    VectorsOutput,
};

use crate::StoreError;
use crate::point::{self, Point};

/// Shards and replicas are left to the server's defaults, which its operator sets.
pub(super) fn bank_collection(name: &str, dimensions: usize) -> CreateCollection {
    let key = VectorParams {
        size: dimensions as u64,
        distance: Distance::Dot.into(),
        ..VectorParams::default()
    };
    CreateCollection {
        collection_name: name.to_owned(),
        vectors_config: Some(VectorsConfig {
            config: Some(Config::ParamsMap(VectorParamsMap {
                map: [(KEY.to_owned(), key)].into(),
            })),
        }),
        // Every search is exact, so the server is spared building a graph.
        hnsw_config: Some(HnswConfigDiff { m: Some(0), ..HnswConfigDiff::default() }),
        ..CreateCollection::default()
    }
}

/// The width of the collection's keys, if it has the shape of [`bank_collection`].
pub(super) fn bank_dimensions(info: GetCollectionInfoResponse) -> Option<usize> {
    let Config::ParamsMap(vectors) = info.result?.config?.params?.vectors_config?.config? else {
        return None;
    };
    let key = vectors.map.get(KEY)?;
    (vectors.map.len() == 1 && key.distance() == Distance::Dot).then_some(key.size as usize)
}

pub(super) fn selector(ids: Vec<PointId>) -> PointsSelector {
    PointsSelector {
        points_selector_one_of: Some(PointsSelectorOneOf::Points(PointsIdsList { ids })),
    }
}

pub(super) fn encode(entry: &Entry) -> PointStruct {
    let Point { id, key, payload } = Point::from_entry(entry);
    PointStruct::new(id, HashMap::from([(KEY.to_owned(), key)]), payload)
}

pub(super) fn decode(
    id: Option<PointId>,
    vectors: Option<VectorsOutput>,
    payload: HashMap<String, Value>,
) -> Result<Entry, StoreError> {
    let id = match id.and_then(|id| id.point_id_options) {
        Some(PointIdOptions::Num(id)) => id,
        Some(PointIdOptions::Uuid(id)) => return Err(point::not_an_entry(id, "its id is a UUID")),
        None => return Err(point::not_an_entry("?", "it has no id")),
    };
    let key = match vectors.and_then(|vectors| vectors.vectors_options) {
        Some(VectorsOptions::Vectors(mut named)) => named.vectors.remove(KEY),
        _ => None,
    };
    // `into_vector` also reads the field that older servers fill.
    let Some(Vector::Dense(key)) = key.map(|key| key.into_vector()) else {
        return Err(point::not_an_entry(id, "it lacks its key"));
    };
    let point = Point { id, key: key.data, payload: Payload::from(payload).into() };
    point.into_entry()
}
