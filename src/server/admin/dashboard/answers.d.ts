/** What the admin routes answer, as far as the page reads it. `docs/reference/admin.md` explains the fields. */

export interface Overview {
  version: string;
  uptime_seconds: number;
  rooms: number;
  members: { udp: number; websocket: number; webrtc: number };
  paths: number;
  direct_paths: number;
  bytes_in: number;
  budget: { month: string; used_bytes: number; limit_bytes: number | null };
  drops: Record<string, number>;
  shards: { io: string; members: number; busy_seconds: number }[];
  failing_writes: string[];
  cluster: Cluster | null;
}

export interface Cluster {
  node: string;
  draining: boolean;
  directory: { state: "up" | "settling" | "down"; error: string | null; round_trip_us: number };
  nodes: { addresses: string[]; state: "open" | "full" | "draining" | "silent"; rooms: number; members: number }[];
}

export interface RoomName {
  name: string;
  game?: string | null;
}

export interface RoomList {
  rooms: (RoomName & { public?: boolean; members: number; paths: number; direct_paths: number })[];
  total: number;
}

export interface Room extends RoomName {
  public?: boolean;
  shard: number;
  layout: "mesh" | "star";
  owner: string | null;
  host: string | null;
  limit: number;
  locked: boolean;
  members: Member[];
}

export interface Member {
  name: string;
  address: string;
  transport: "udp" | "websocket" | "webrtc";
  silent: boolean;
  relay_to: string[];
  rtt_ms: number;
  limit_drops?: number;
  uplink_loss_percent?: number;
  downlink_loss_percent?: number;
  paths?: Path[];
}

export interface Path {
  to: string;
  reason: string | null;
  rtt_us: number;
  loss_percent: number | null;
}

export interface RecentEvent {
  number: number;
  time: string;
  event: "joined" | "replaced" | "left" | "refused";
  room: string | null;
  game: string | null;
  member: string | null;
  address: string;
  reason: string | null;
  detail: string | null;
}

export interface Ban {
  network: string;
  until: string | null;
}
