//! NAT lab.
