"""The checker of version 1 certificates, which earlier releases wrote."""
