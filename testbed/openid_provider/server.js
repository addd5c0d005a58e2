// An OpenID provider for the tests. Its argument is a JSON file, which testbed/openid.py writes.
// The people in that file, and the faults to put into ID tokens, are read anew for each request.

import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { SignJWT, decodeJwt, decodeProtectedHeader, exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";

const settings = () => JSON.parse(readFileSync(process.argv[2]));
const { issuer, client } = settings();

// Each start has a new key, so a restart is a rotation.
const newKey = async () => (await generateKeyPair("RS256", { extractable: true })).privateKey;
const key = await newKey();

const provider = new Provider(issuer, {
  clients: [client],
  jwks: { keys: [await exportJWK(key)] },
  cookies: { keys: ["testbed"] },
  pkce: { required: () => true },
  claims: { openid: ["sub"], email: ["email"], profile: ["preferred_username", "groups", "realm_access"] },
  // The library's own pages load a font from the internet.
  features: { devInteractions: { enabled: false } },
  renderError: (ctx, out) => (ctx.body = out),
  findAccount: (ctx, sub) => ({ accountId: sub, claims: () => ({ sub, ...settings().people[sub] }) }),
});

// The login page asks only for a subject, and cancels for one that it does not know.
provider.use(async (ctx, next) => {
  if (!ctx.path.startsWith("/interaction/")) return next();
  const { params } = await provider.interactionDetails(ctx.req, ctx.res);
  if (ctx.method === "GET") {
    ctx.type = "html";
    ctx.body = '<form method="post"><label>Subject <input name="sub"></label><button>Go on</button></form>';
    return;
  }
  const accountId = new URLSearchParams(await text(ctx.req)).get("sub");
  let result = { error: "access_denied", error_description: "The person cancelled" };
  if (accountId in settings().people) {
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    result = { login: { accountId }, consent: { grantId: await grant.save() } };
  }
  ctx.status = 303;
  ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, result));
});

// A sound provider never issues a faulty token, so the real one is altered and signed again.
provider.use(async (ctx, next) => {
  await next();
  const { claims, signature } = settings().id_token;
  const token = ctx.body?.id_token;
  if (!token || !(claims || signature)) return;
  const signed = await new SignJWT({ ...decodeJwt(token), ...claims })
    .setProtectedHeader(decodeProtectedHeader(token))
    .sign(signature === "another key" ? await newKey() : key);
  const unsigned = `${Buffer.from('{"alg":"none"}').toString("base64url")}.${signed.split(".")[1]}.`;
  ctx.body.id_token = { none: unsigned, "no token": undefined, "another key": signed, "": signed }[signature];
});

const { hostname, port } = new URL(issuer);
provider.listen(port, hostname, () => console.log("Listening."));
