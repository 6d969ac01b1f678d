use std::collections::HashMap;

use qdrant_client::Payload;
use qdrant_client::qdrant as api;
use qdrant_client::qdrant::point_id::PointIdOptions;
use qdrant_client::qdrant::points_selector::PointsSelectorOneOf;
use qdrant_client::qdrant::points_server::Points;
use qdrant_edge as edge;
use tonic::{Request, Response, Status};

use super::{Reply, State, service};

const DEFAULT_LIMIT: u32 = 10;

service! {
    impl Points {
        async fn upsert(
            &self,
            request: Request<api::UpsertPoints>,
        ) -> Reply<api::PointsOperationResponse> {
            upsert(&*self.0.lock().await, request.into_inner())
        }

        async fn delete(
            &self,
            request: Request<api::DeletePoints>,
        ) -> Reply<api::PointsOperationResponse> {
            delete(&*self.0.lock().await, request.into_inner())
        }

        async fn count(&self, request: Request<api::CountPoints>) -> Reply<api::CountResponse> {
            count(&*self.0.lock().await, request.into_inner())
        }

        async fn scroll(&self, request: Request<api::ScrollPoints>) -> Reply<api::ScrollResponse> {
            scroll(&*self.0.lock().await, request.into_inner())
        }

        async fn query(&self, request: Request<api::QueryPoints>) -> Reply<api::QueryResponse> {
            query(&*self.0.lock().await, request.into_inner())
        }
    }
    unserved {
        get(GetPoints) -> GetResponse;
        update_vectors(UpdatePointVectors) -> PointsOperationResponse;
        delete_vectors(DeletePointVectors) -> PointsOperationResponse;
        set_payload(SetPayloadPoints) -> PointsOperationResponse;
        overwrite_payload(SetPayloadPoints) -> PointsOperationResponse;
        delete_payload(DeletePayloadPoints) -> PointsOperationResponse;
        clear_payload(ClearPayloadPoints) -> PointsOperationResponse;
        create_field_index(CreateFieldIndexCollection) -> PointsOperationResponse;
        delete_field_index(DeleteFieldIndexCollection) -> PointsOperationResponse;
        create_vector_name(CreateVectorNameRequest) -> PointsOperationResponse;
        delete_vector_name(DeleteVectorNameRequest) -> PointsOperationResponse;
        search(SearchPoints) -> SearchResponse;
        search_batch(SearchBatchPoints) -> SearchBatchResponse;
        search_groups(SearchPointGroups) -> SearchGroupsResponse;
        recommend(RecommendPoints) -> RecommendResponse;
        recommend_batch(RecommendBatchPoints) -> RecommendBatchResponse;
        recommend_groups(RecommendPointGroups) -> RecommendGroupsResponse;
        discover(DiscoverPoints) -> DiscoverResponse;
        discover_batch(DiscoverBatchPoints) -> DiscoverBatchResponse;
        update_batch(UpdateBatchPoints) -> UpdateBatchResponse;
        query_batch(QueryBatchPoints) -> QueryBatchResponse;
        query_groups(QueryPointGroups) -> QueryGroupsResponse;
        facet(FacetCounts) -> FacetResponse;
        search_matrix_pairs(SearchMatrixPoints) -> SearchMatrixPairsResponse;
        search_matrix_offsets(SearchMatrixPoints) -> SearchMatrixOffsetsResponse;
    }
}

fn upsert(state: &State, request: api::UpsertPoints) -> Reply<api::PointsOperationResponse> {
    let points = request.points.into_iter().map(point_in);
    let points = edge::PointInsertOperations::PointsList(points.collect::<Result<_, _>>()?);
    let operation = edge::PointOperations::UpsertPoints(points);
    update(state, &request.collection_name, operation, request.wait)
}

fn delete(state: &State, request: api::DeletePoints) -> Reply<api::PointsOperationResponse> {
    let selector = request.points.unwrap_or_default().points_selector_one_of;
    let Some(PointsSelectorOneOf::Points(list)) = selector else {
        return Err(Status::unimplemented("deleting by filter"));
    };
    let ids = list.ids.into_iter().map(id_in).collect::<Result<_, _>>()?;
    let operation = edge::PointOperations::DeletePoints { ids };
    update(state, &request.collection_name, operation, request.wait)
}

/// A write that is not waited for is acknowledged and lost, as it may be in a crash.
fn update(
    state: &State,
    collection: &str,
    operation: edge::PointOperations,
    wait: Option<bool>,
) -> Reply<api::PointsOperationResponse> {
    let shard = &state.collection(collection)?.shard;
    let mut status = api::UpdateStatus::Acknowledged;
    if wait == Some(true) {
        let operation = edge::UpdateOperation::PointOperation(operation);
        shard.update(operation).map_err(invalid)?;
        status = state.write_status.unwrap_or(api::UpdateStatus::Completed);
    }
    Ok(Response::new(api::PointsOperationResponse {
        result: Some(api::UpdateResult { operation_id: None, status: status.into() }),
        ..Default::default()
    }))
}

fn count(state: &State, request: api::CountPoints) -> Reply<api::CountResponse> {
    let shard = &state.collection(&request.collection_name)?.shard;
    let request = edge::CountRequest { filter: None, exact: request.exact.unwrap_or(true) };
    let count = shard.count(request).map_err(invalid)? as u64;
    Ok(Response::new(api::CountResponse {
        result: Some(api::CountResult { count }),
        ..Default::default()
    }))
}

fn scroll(state: &State, request: api::ScrollPoints) -> Reply<api::ScrollResponse> {
    let shard = &state.collection(&request.collection_name)?.shard;
    let request = edge::ScrollRequest {
        offset: request.offset.map(id_in).transpose()?,
        limit: Some(limit(request.limit.map(u64::from))?),
        filter: None,
        with_payload: Some(with_payload(request.with_payload)),
        with_vector: with_vector(request.with_vectors),
        order_by: None,
    };
    let (records, next) = shard.scroll(request).map_err(invalid)?;
    let points = records.into_iter().map(|record| api::RetrievedPoint {
        id: Some(id_out(record.id)),
        payload: payload_out(record.payload),
        vectors: record.vector.and_then(vectors_out),
        ..Default::default()
    });
    Ok(Response::new(api::ScrollResponse {
        next_page_offset: next.map(id_out),
        result: points.collect(),
        ..Default::default()
    }))
}

fn query(state: &State, request: api::QueryPoints) -> Reply<api::QueryResponse> {
    let shard = &state.collection(&request.collection_name)?.shard;
    let Some(api::query::Variant::Nearest(api::VectorInput {
        variant: Some(api::vector_input::Variant::Dense(vector)),
    })) = request.query.unwrap_or_default().variant
    else {
        return Err(Status::unimplemented("queries other than by dense vector"));
    };
    if request.params.and_then(|params| params.exact) != Some(true) {
        return Err(Status::unimplemented("approximate search"));
    }
    let nearest = edge::QueryEnum::Nearest(edge::NamedQuery {
        query: edge::VectorInternal::Dense(vector.data),
        using: request.using,
    });
    let request = edge::QueryRequest {
        prefetches: Vec::new(),
        query: Some(edge::ScoringQuery::Vector(nearest)),
        filter: None,
        score_threshold: None,
        limit: limit(request.limit)?,
        offset: 0,
        params: None,
        with_vector: with_vector(request.with_vectors),
        with_payload: with_payload(request.with_payload),
    };
    let hits = shard.query(request).map_err(invalid)?;
    let hits = hits.into_iter().map(|hit| api::ScoredPoint {
        id: Some(id_out(hit.id)),
        score: hit.score,
        payload: payload_out(hit.payload),
        vectors: hit.vector.and_then(vectors_out),
        ..Default::default()
    });
    Ok(Response::new(api::QueryResponse { result: hits.collect(), ..Default::default() }))
}

fn invalid(error: edge::OperationError) -> Status {
    Status::invalid_argument(error.to_string())
}

fn limit(limit: Option<u64>) -> Result<usize, Status> {
    match limit.unwrap_or(DEFAULT_LIMIT.into()) {
        0 => Err(Status::invalid_argument("limit must be 1 or larger")),
        limit => Ok(limit as usize),
    }
}

fn with_payload(selector: Option<api::WithPayloadSelector>) -> edge::WithPayloadInterface {
    edge::WithPayloadInterface::Bool(selector == Some(true.into()))
}

fn with_vector(selector: Option<api::WithVectorsSelector>) -> edge::WithVector {
    edge::WithVector::Bool(selector == Some(true.into()))
}

fn id_in(id: api::PointId) -> Result<edge::PointId, Status> {
    match id.point_id_options {
        Some(PointIdOptions::Num(id)) => Ok(edge::PointId::NumId(id)),
        _ => Err(Status::unimplemented("ids other than numbers")),
    }
}

fn id_out(id: edge::PointId) -> api::PointId {
    match id {
        edge::PointId::NumId(id) => id.into(),
        edge::PointId::Uuid(id) => id.to_string().into(),
    }
}

fn point_in(point: api::PointStruct) -> Result<edge::PointStructPersisted, Status> {
    let vectors = point.vectors.unwrap_or_default().vectors_options;
    let Some(api::vectors::VectorsOptions::Vectors(named)) = vectors else {
        return Err(Status::invalid_argument("the collection has named vectors"));
    };
    let mut vectors = HashMap::new();
    for (name, vector) in named.vectors {
        let Some(api::vector::Vector::Dense(dense)) = vector.vector else {
            return Err(Status::unimplemented("vectors other than dense"));
        };
        vectors.insert(name, dense.data);
    }
    let id = id_in(point.id.unwrap_or_default())?;
    Ok(edge::PointStruct::new(id, vectors, Payload::from(point.payload).into()).into())
}

fn payload_out(payload: Option<edge::Payload>) -> HashMap<String, api::Value> {
    Payload::from(payload.unwrap_or_default().0).into()
}

fn vectors_out(vectors: edge::VectorStructInternal) -> Option<api::VectorsOutput> {
    let edge::VectorStructInternal::Named(named) = vectors else {
        return None;
    };
    let mut vectors = HashMap::new();
    for (name, vector) in named {
        let edge::VectorInternal::Dense(data) = vector else {
            return None;
        };
        let output = api::VectorOutput {
            vector: Some(api::vector_output::Vector::Dense(api::DenseVector { data })),
            ..Default::default()
        };
        vectors.insert(name, output);
    }
    let named = api::NamedVectorsOutput { vectors };
    Some(api::VectorsOutput {
        vectors_options: Some(api::vectors_output::VectorsOptions::Vectors(named)),
    })
}
