use qdrant_client::qdrant as api;
use qdrant_client::qdrant::collections_server::Collections;
use qdrant_client::qdrant::vectors_config::Config;
use qdrant_edge::{Distance, EdgeConfig, EdgeShard, EdgeVectorParams};
use tonic::{Request, Response, Status};

use super::{Collection, Reply, State, service};

service! {
    impl Collections {
        async fn get(
            &self,
            request: Request<api::GetCollectionInfoRequest>,
        ) -> Reply<api::GetCollectionInfoResponse> {
            let state = self.0.lock().await;
            Ok(describe(state.collection(&request.get_ref().collection_name)?))
        }

        async fn list(
            &self,
            _: Request<api::ListCollectionsRequest>,
        ) -> Reply<api::ListCollectionsResponse> {
            let names: Vec<_> = self.0.lock().await.collections.keys().cloned().collect();
            let collections = names.into_iter().map(|name| api::CollectionDescription { name });
            let collections = collections.collect();
            Ok(Response::new(api::ListCollectionsResponse { collections, time: 0.0 }))
        }

        async fn create(
            &self,
            request: Request<api::CreateCollection>,
        ) -> Reply<api::CollectionOperationResponse> {
            create(&mut *self.0.lock().await, request.into_inner())
        }

        async fn delete(
            &self,
            request: Request<api::DeleteCollection>,
        ) -> Reply<api::CollectionOperationResponse> {
            let name = &request.get_ref().collection_name;
            Ok(changed(self.0.lock().await.collections.remove(name).is_some()))
        }
    }
    unserved {
        update(UpdateCollection) -> CollectionOperationResponse;
        update_aliases(ChangeAliases) -> CollectionOperationResponse;
        list_collection_aliases(ListCollectionAliasesRequest) -> ListAliasesResponse;
        list_aliases(ListAliasesRequest) -> ListAliasesResponse;
        collection_cluster_info(CollectionClusterInfoRequest) -> CollectionClusterInfoResponse;
        collection_exists(CollectionExistsRequest) -> CollectionExistsResponse;
        update_collection_cluster_setup(UpdateCollectionClusterSetupRequest) -> UpdateCollectionClusterSetupResponse;
        create_shard_key(CreateShardKeyRequest) -> CreateShardKeyResponse;
        delete_shard_key(DeleteShardKeyRequest) -> DeleteShardKeyResponse;
        list_shard_keys(ListShardKeysRequest) -> ListShardKeysResponse;
    }
}

fn describe(collection: &Collection) -> Response<api::GetCollectionInfoResponse> {
    let params = api::CollectionParams {
        vectors_config: Some(collection.vectors.clone()),
        ..Default::default()
    };
    let config = api::CollectionConfig { params: Some(params), ..Default::default() };
    Response::new(api::GetCollectionInfoResponse {
        result: Some(api::CollectionInfo { config: Some(config), ..Default::default() }),
        ..Default::default()
    })
}

fn create(
    state: &mut State,
    request: api::CreateCollection,
) -> Reply<api::CollectionOperationResponse> {
    if state.collections.contains_key(&request.collection_name) {
        return Err(Status::already_exists("Collection already exists!"));
    }
    let vectors = request.vectors_config.unwrap_or_default();
    let Some(Config::ParamsMap(named)) = &vectors.config else {
        return Err(Status::unimplemented("unnamed vectors"));
    };
    let mut config = EdgeConfig::default();
    for (name, params) in &named.map {
        let distance = match params.distance() {
            api::Distance::Dot => Distance::Dot,
            api::Distance::Cosine => Distance::Cosine,
            _ => return Err(Status::unimplemented("this distance")),
        };
        let params = EdgeVectorParams::builder(params.size as usize, distance).on_disk(true);
        config.vectors.insert(name.clone(), params.build());
    }
    let dir = tempfile::tempdir()?;
    let collection =
        Collection { shard: EdgeShard::new(dir.path(), config).unwrap(), vectors, dir };
    state.collections.insert(request.collection_name, collection);
    Ok(changed(true))
}

fn changed(result: bool) -> Response<api::CollectionOperationResponse> {
    Response::new(api::CollectionOperationResponse { result, time: 0.0 })
}
