//! CEL with Kubernetes' types, libraries and cost limits.
