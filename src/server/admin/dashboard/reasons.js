/** The server's reasons in words. One that is not listed here is shown by its name. */

/**
 * Why a join is refused, or a member has gone.
 * @type {Record<string, string | undefined>}
 */
export const ENDINGS = {
  timed_out: "The server heard nothing from it for too long.",
  room_full: "The room is full.",
  name_taken: "Another member has that name.",
  bad_request: "The request made no sense.",
  server_full: "The server is at one of its limits.",
  replaced: "Another process has taken its seat.",
  bad_ticket: "Its ticket has expired, or is another server's.",
  bad_token: "Its token is missing or invalid.",
  removed: "The operator or the room's owner has removed it.",
  room_closed: "The operator has closed the room.",
  banned: "Its address is banned.",
  address_limit: "Its address is at one of its limits.",
  over_budget: "The month's budget is too nearly spent for a new room.",
  wrong_secret: "The room has another secret.",
  no_such_room: "No room has that code.",
  locked: "The room's owner has locked it.",
  wrong_layout: "It asked for a star where there is a mesh, or the other way round.",
  host_taken: "The star has a host already.",
  host_left: "The star's host has left.",
  unavailable: "The cluster's directory did not answer.",
  moved: "The room has moved to another node.",
  wrong_game: "That code is another game's.",
  no_match: "No public room fits.",
  list_limit: "It has asked for too many lists.",
  password_needed: "It gave no password.",
  wrong_password: "Its password is wrong.",
  password_limit: "There have been too many wrong passwords, so this one was not checked.",
};

/**
 * How a path goes, with the letter that `pinhole rooms` gives it.
 * @type {Record<string, [letter: string, meaning: string] | undefined>}
 */
export const PATHS = {
  direct: ["D", "Messages go straight to the other member."],
  relayed: ["r", "The sender has not said why."],
  probing: ["p", "Relayed while a direct path is being looked for."],
  unreachable: ["u", "Relayed, since no probe gets through the receiver's NAT or firewall."],
  full_size_blocked: ["f", "Relayed, since small probes get through but full-size ones do not."],
  lost: ["x", "Relayed, since the direct path has stopped working."],
  lossy: ["l", "Relayed, since the direct path loses too much or keeps failing."],
  slower: ["s", "Relayed, since that is clearly quicker."],
  relay_only: ["o", "Relayed, since the sender is relay-only."],
  peer_relay_only: ["e", "Relayed, since the receiver is relay-only."],
  browser_and_native: ["b", "Relayed, since only one of the two plays in a browser."],
};
