//! Ids and versions, each its own type so that one cannot be passed for another.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

id! {
    /// Names an entry of the bank. Ids start at 1, rise with age and are never reused.
    EntryId
}

id! {
    /// The number of commits that the bank has made.
    BankVersion
}

id! {
    /// The number of updates that the policy has had.
    PolicyVersion
}

id! {
    /// Names a problem of a data set. Zero stands for no problem.
    ProblemId
}
