use serde::{Deserialize, Serialize};

/// Something that can be sent to, at `status.address.url`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Addressable {
    /// Where it reports its address.
    pub status: AddressStatus,
}

/// The `status` of an [`Addressable`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AddressStatus {
    /// Empty until it has one.
    pub address: Address,
}

/// The `status.address` of an [`Addressable`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Address {
    /// An absolute URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

impl Addressable {
    /// `None` until it has an address.
    pub fn url(&self) -> Option<&str> {
        self.status.address.url.as_deref().filter(|url| !url.is_empty())
    }
}
