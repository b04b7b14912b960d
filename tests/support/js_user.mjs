// matrix-js-sdk, driven by js_user.py: one JSON request a line in, and one reply a line out.

import { webcrypto } from "node:crypto";
import { createInterface } from "node:readline";

const library = (file) => import(`${process.argv[2]}/node_modules/matrix-js-sdk/lib/${file}`);
for (const level of ["log", "trace", "debug", "info", "warn", "error"]) {
  console[level] = (...words) => process.stderr.write(`${words.join(" ")}\n`);
}
const sdk = await library("index.js");
const { OnlySignedDevicesIsolationMode } = await library("crypto-api/index.js");

let client, recovery;

const pause = () => new Promise((resolve) => setTimeout(resolve, 20));
const base64 = (bytes) => Buffer.from(bytes).toString("base64").replace(/=+$/, "");

async function until(condition) {
  while (!(await condition())) await pause();
}

async function sealed(data) {
  const { subtle } = webcrypto;
  const key = await subtle.generateKey({ name: "AES-CTR", length: 256 }, true, ["encrypt", "decrypt"]);
  const counter = new Uint8Array(16);
  webcrypto.getRandomValues(counter.subarray(0, 8));
  const bytes = Buffer.from(await subtle.encrypt({ name: "AES-CTR", counter, length: 64 }, key, data));
  const hashes = { sha256: base64(await subtle.digest("SHA-256", bytes)) };
  return [bytes, { v: "v2", key: await subtle.exportKey("jwk", key), iv: base64(counter), hashes }];
}

// Waits for what the server has now, as someone who looks at the room before typing would.
async function caughtUp(room) {
  const [latest] = (await client.createMessagesRequest(room, null, 1, "b")).chunk;
  await until(() => client.getRoom(room)?.findEventById(latest.event_id));
  await client.getRoom(room).loadMembersIfNeeded();
}

const actions = {
  async register({ url, name, password, strict }) {
    const auth = { type: "m.login.dummy" };
    const made = await sdk.createClient({ baseUrl: url }).registerRequest({ username: name, password, auth });
    const login = { userId: made.user_id, deviceId: made.device_id, accessToken: made.access_token };
    const getSecretStorageKey = async ({ keys }) => [Object.keys(keys)[0], recovery.privateKey];
    client = sdk.createClient({ baseUrl: url, ...login, cryptoCallbacks: { getSecretStorageKey } });
    await client.initRustCrypto({ useIndexedDB: false });
    await client.startClient();
    await until(() => client.isInitialSyncComplete());
    await client.getCrypto().bootstrapCrossSigning({ authUploadDeviceSigningKeys: (send) => send(null) });
    if (strict) client.getCrypto().setDeviceIsolationMode(new OnlySignedDevicesIsolationMode());
    return login;
  },

  async set_up_recovery() {
    recovery = await client.getCrypto().createRecoveryKeyFromPassphrase();
    await client.getCrypto().bootstrapSecretStorage({ createSecretStorageKey: async () => recovery });
    return recovery.encodedPrivateKey;
  },

  async create_room({ encrypted }) {
    const content = { algorithm: "m.megolm.v1.aes-sha2" };
    const initial_state = encrypted ? [{ type: "m.room.encryption", state_key: "", content }] : [];
    return (await client.createRoom({ preset: "public_chat", initial_state })).room_id;
  },

  async join({ room }) {
    await client.joinRoom(room);
  },

  async until_joined({ room, user }) {
    await until(() => client.getRoom(room)?.getMember(user)?.membership === "join");
  },

  async until_signed({ user, device }) {
    const crypto = client.getCrypto();
    await until(async () => {
      await crypto.getUserDeviceInfo([user], true);
      return (await crypto.getDeviceVerificationStatus(user, device))?.signedByOwner;
    });
  },

  async identity_changed({ user }) {
    return (await client.getCrypto().getUserVerificationStatus(user)).needsUserApproval;
  },

  async send({ room, kind, content }) {
    await caughtUp(room);
    return (await client.sendEvent(room, kind, content)).event_id;
  },

  async upload({ room, data }) {
    const plain = Buffer.from(data, "base64");
    await caughtUp(room);
    if (!client.getRoom(room).hasEncryptionStateEvent()) {
      return { url: (await client.uploadContent(plain)).content_uri };
    }
    const [bytes, file] = await sealed(plain);
    return { file: { ...file, url: (await client.uploadContent(bytes)).content_uri } };
  },

  async new_room_key({ room }) {
    await client.getCrypto().forceDiscardSession(room);
  },

  async events_from({ room, sender, kinds }) {
    const filter = new sdk.Filter(client.getUserId());
    filter.setDefinition({ room: { timeline: { senders: [sender], types: kinds } } });
    const { chunk } = await client.createMessagesRequest(room, null, 500, "b", filter);
    const events = [];
    for (const raw of chunk.reverse()) {
      const event = new sdk.MatrixEvent(raw);
      await client.decryptEventIfNeeded(event);
      const shown = await client.getCrypto().getEncryptionInfoForEvent(event);
      const relation = raw.content["m.relates_to"];
      events.push({
        ...event.getContent(),
        ...(relation && { "m.relates_to": relation }),
        id: event.getId(),
        failure: event.decryptionFailureReason,
        shield: shown?.shieldColour ? shown.shieldReason : null,
      });
    }
    return events;
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { action, ...request } = JSON.parse(line);
  const reply = await actions[action](request).then(
    (result) => ({ result: result ?? null }),
    (error) => ({ error: String(error.stack ?? error) }),
  );
  process.stdout.write(`${JSON.stringify(reply)}\n`);
}
process.exit();
