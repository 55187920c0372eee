// The types of pinhole-client.js, which bindings/web builds.
export * from "../../../bindings/web/src/index.js";
