use std::path::PathBuf;
use std::time::Duration;

use expweaver_proto::{Epoch, Fault};
use expweaver_store::{EmbeddedStore, ServerStore, Store};

use crate::bank::store_fault;

/// Where a job's entries are kept while it runs. It has no `Debug`, as it may hold an API key.
#[derive(Clone)]
pub enum StorePlace {
    /// A folder, whose content is replaced.
    Embedded(PathBuf),
    Server {
        url: String,
        api_key: Option<String>,
        run: String,
        deadline: Duration,
    },
}

impl StorePlace {
    /// Shows that the store can be reached, and changes nothing in it.
    pub fn check(&self) -> Result<(), Fault> {
        self.open(Epoch::default()).map(drop).map_err(Fault::failed)
    }

    /// On a server each epoch has its own collection, and earlier ones are deleted. A bank that
    /// was given up for lost therefore cannot write into its successor's.
    pub(crate) fn open(&self, epoch: Epoch) -> Result<Box<dyn Store>, Fault> {
        let (url, api_key, run, deadline) = match self {
            Self::Embedded(dir) => return Ok(Box::new(EmbeddedStore::at(dir))),
            Self::Server { url, api_key, run, deadline } => {
                (url, api_key.as_deref(), run, *deadline)
            }
        };
        let prefix = format!("expweaver-{run}-epoch-");
        let store = ServerStore::connect_with_deadline(
            url,
            api_key,
            &format!("{prefix}{}", epoch.0),
            deadline,
        );
        let store = store.map_err(store_fault)?;
        let is_earlier = |name: &str| {
            name.strip_prefix(&prefix)
                .and_then(|rest| rest.parse().ok())
                .is_some_and(|other: u64| other < epoch.0)
        };
        store.delete_others(is_earlier).map_err(store_fault)?;
        Ok(Box::new(store))
    }
}
