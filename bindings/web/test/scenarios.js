// The package's API against a real server. The same scenarios run in browsers and in Node.

const text = (bytes) => new TextDecoder().decode(bytes);

function equal(seen, expected) {
  const [one, other] = [seen, expected].map((value) => JSON.stringify(value));
  if (one !== other) throw new Error(`expected ${other}, but saw ${one}`);
}

async function until(holds) {
  for (const deadline = Date.now() + 30_000; !holds(); await new Promise((resolve) => setTimeout(resolve, 10))) {
    if (Date.now() > deadline) throw new Error(`waited in vain for ${holds}`);
  }
}

/** Gives the list to which the room's events of this kind are added. */
function heard(room, kind) {
  const events = [];
  room.on(kind, (event) => events.push(event));
  return events;
}

/** Gives the error with which an action fails. */
async function failure(action) {
  const outcome = await (async () => action())().catch((error) => error);
  if (!(outcome instanceof Error)) throw new Error(`${action} has not failed`);
  return outcome;
}

const all = {
  async messages({ join, normalizeCode }, server) {
    const ada = await join(server, { name: "Ada" });
    const typed = ada.code.toLowerCase().replaceAll("-", " ");
    equal([await normalizeCode(typed), await normalizeCode("hello")], [ada.code, null]);
    const bo = await join(server, { code: typed, name: "Bø" });
    const [joins, messages, leaves] = ["join", "message", "leave"].map((kind) => heard(bo, kind));
    await until(() => joins.length === 1 && ada.members().length === 1);
    equal([joins, bo.info.owner, ada.members()[0].name], [[{ id: ada.id, name: "Ada" }], ada.id, "Bø"]);

    const long = Uint8Array.from({ length: 1 << 20 }, (_, index) => index % 251);
    ada.broadcast("text");
    ada.send(bo.id, new Uint16Array([1, 2, 3]).subarray(1));
    ada.send([bo.id], long.slice(0, 8192).buffer);
    await until(() => messages.length === 3);
    equal(messages.map(({ data }) => data.length).sort(), [4, 4, 8192]);
    ada.sendReliable(bo.id, long, 7);
    ada.broadcastReliable("after", 7);
    await ada.flush();
    await ada.leave();
    await until(() => leaves.length === 1);
    equal([messages[3].channel, messages[3].data.every((byte, index) => byte === long[index])], [7, true]);
    equal([messages[3].data.length, text(messages[4].data), leaves[0].reason], [1 << 20, "after", "left"]);
    equal((await failure(() => ada.broadcast("late"))).code, "not_in_room");
    await bo.leave();
  },

  async lobby({ list, match }, server, game) {
    const options = { game, limit: 2, where: ["map=dust"], name: "Ada" };
    const rooms = [await match(server, options), await match(server, options), await match(server, options)];
    equal([rooms[1].code, rooms[1].name, rooms[2].code === rooms[0].code], [rooms[0].code, "Ada#2", false]);
    equal(rooms[1].members()[0].reason, "relay_only");
    await rooms[2].changeProperties({ list: { ["__proto__"]: "é" } });
    const page = await list(server, { game, sortBy: "members", pageSize: 1 });
    equal([page.total, page.rooms.map(({ code }) => code)], [2, [rooms[2].code]]);
    equal(
      [...page.rooms[0].properties],
      [
        ["__proto__", "é"],
        ["map", "dust"],
      ],
    );
    await Promise.all(rooms.map((room) => room.leave()));
  },

  async ownership({ join }, server) {
    const owner = await join(server, { properties: { map: "dust" } });
    const guest = await join(server, { code: owner.code });
    const [changes, closes, ownersCloses] = [heard(guest, "property"), heard(guest, "close"), heard(owner, "close")];
    equal(text(guest.properties().get("map")), "dust");
    equal((await failure(() => guest.changeProperties({ set: { map: "ice" } }))).code, "property_not_owner");
    await owner.changeProperties({ set: { map: null }, open: { red: true } });
    const claim = { set: { red: "mine" }, expect: { red: null } };
    await guest.changeProperties(claim);
    equal((await failure(() => owner.changeProperties(claim))).code, "property_conflict");
    await guest.changeProperties({ own: true, set: { ready: "yes" } });
    await until(() => owner.properties(guest.id).has("ready"));
    const seen = changes.map(({ member, key, value }) => [member, key, value && text(value)]);
    equal(seen.slice(1), [
      [null, "map", null],
      [null, "red", "mine"],
      [guest.id, "ready", "yes"],
    ]);
    equal(Math.abs(owner.time() - guest.time()) < 2000 && guest.time() > 0, true);

    equal((await failure(() => guest.setLocked(true))).code, "not_owner");
    owner.setLimit(2);
    await until(() => guest.info.limit === 2);
    equal((await failure(() => join(server, { code: owner.code }))).code, "room_full");
    owner.setLocked(true);
    owner.handOver(guest.id);
    await until(() => guest.info.owner === guest.id && guest.info.locked);
    guest.remove(owner.id);
    await until(() => ownersCloses.length === 1);
    await guest.leave();
    await until(() => closes.length === 1);
    equal([ownersCloses[0].error.code, closes[0].error], ["removed", null]);
  },

  async secrets({ join }, server, game) {
    const options = { game, room: "den", secret: "correct horse" };
    const [ada, bo] = [await join(server, options), await join(server, options)];
    const messages = heard(ada, "message");
    bo.broadcastReliable("sealed");
    await until(() => messages.length === 1);
    equal((await failure(() => join(server, { ...options, secret: undefined }))).code, "wrong_secret");
    equal((await failure(() => join(server, { ...options, secret: "" }))).code, "empty_secret");
    await Promise.all([ada.leave(), bo.leave()]);
  },

  async invitations({ join }, server, game) {
    const ada = await join(server, { game, room: "Ada's den", secret: "correct horse" });
    const { invitation } = ada;
    const bo = await join(`<${invitation}>`, { secret: "correct horse" });
    const cy = await join("", { code: invitation, secret: "correct horse" });
    await until(() => ada.members().length === 2);
    equal(cy.invitation, invitation);
    const otherKey = invitation.replace(/key=\w+/, `key=${"12".repeat(32)}`);
    equal((await failure(() => join(otherKey))).code, "wrong_server");
    equal((await failure(() => join(invitation.slice(0, -1)))).code, "invitation");
    equal((await failure(() => join(server, { password: "unasked" }))).code, "server_has_no_password");
    await Promise.all([ada.leave(), bo.leave(), cy.leave()]);
  },

  async mistakes({ join, list, PinholeError }, server) {
    const codes = {
      not_a_code: { code: "hello" },
      no_such_room: { code: "K7Q-M2X-PD9" },
      member_name: { name: "a\nb" },
      wrong_server: { serverKeys: ["12".repeat(32)] },
      not_a_ticket: { ticket: "ticket" },
      options: { limit: 1000 },
    };
    for (const [code, options] of Object.entries(codes)) {
      const error = await failure(() => join(server, options));
      equal([error instanceof PinholeError, error.code, /^[A-Z].*\.$/.test(error.message)], [true, code, true]);
    }
    for (const address of ["", "7840", "host:0", "host:port", "a b", "ftp://host", "webrtc://host/short", undefined]) {
      equal([address, (await failure(() => join(address))).code], [address, "address"]);
    }
    const wrongOptions = [null, "lobby", { relayOnly: 1 }, { webrtc: "false" }, { public: 1 }, { relay_only: true }];
    for (const options of [...wrongOptions, { name: "Ada😀".slice(0, 4) }, { websocket: 1 }]) {
      equal([options, (await failure(() => join(server, options))).code], [options, "options"]);
    }
    equal((await failure(() => list(server, { where: ["skill>high"] }))).code, "condition");
    const refused = await failure(() => join("127.0.0.1:7839", { joinTimeout: 600_000 }));
    equal([refused.code, refused.temporary, refused.message.includes("127.0.0.1:7839")], ["no_answer", true, true]);
    const signal = AbortSignal.timeout(50);
    equal((await failure(() => join("127.0.0.1:7839", { signal }))).name, "TimeoutError");

    const room = await join(server, { websocket: null, properties: new Map([["map", "dust"]]) });
    await room.changeProperties({ set: new Map([["mode", "duel"]]), expect: room.properties() });
    equal([...room.properties().values()].map(text), ["dust", "duel"]);
    equal((await failure(() => room.setLocked(1))).code, "options");
    equal((await failure(() => room.broadcast(new Uint8Array(8193)))).code, "message_too_long");
    for (const wrong of [() => room.broadcast({}), () => room.send("Ada", ""), () => room.broadcastReliable("", 256)]) {
      equal((await failure(wrong)).code, "options");
    }
    await room.leave();
  },
};

/** Runs them all, and gives their names. `game` keeps this run's rooms apart. */
export async function scenarios(pinhole, server, game) {
  for (const scenario of Object.values(all)) await scenario(pinhole, server, game);
  return Object.keys(all);
}
