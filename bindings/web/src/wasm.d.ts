/** The build puts the member's module in its place, compressed with xz and then as base64. */
declare module "pinhole:wasm" {
  const text: string;
  export default text;
}
