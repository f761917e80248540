// Signing in at the company's identity provider, by OpenID Connect's code flow with PKCE.
import { signal } from "@preact/signals";
import * as oauth from "oauth4webapi";
import { ApiError, api, baseURL, body, bodyOrNull, messageOf } from "../api/client";
import type { Schemas } from "../api/model";
import { forget, recall, remember, signedOutBecause, signIn, signOut, token } from "../api/token";
import { replacePlace } from "./place";

type Provider = Schemas["LoginProvider"];

/** What the tab keeps while the user is at the provider. */
interface Departure {
  provider: Provider;
  server: oauth.AuthorizationServer;
  state: string;
  nonce: string;
  verifier: string;
  /** The link that was opened. */
  hash: string;
}

const redirectURI = `${baseURL}/console`;
const timeoutMs = 20_000;

/** Whether the user is back from the provider, and the code is being exchanged. */
export const returning = signal(false);

/** Returns where people sign in, or null if this deployment has no such place. */
export function findProvider(): Promise<Provider | null> {
  return bodyOrNull(api.GET("/login"));
}

/** Sends the user to the provider. */
export async function depart(provider: Provider) {
  try {
    const server = await discover(provider);
    const [state, nonce] = [oauth.generateRandomState(), oauth.generateRandomNonce()];
    const verifier = oauth.generateRandomCodeVerifier();
    const url = new URL(server.authorization_endpoint ?? "");
    oauth.checkProtocol(url, !isLocal(provider));
    for (const [name, value] of Object.entries({
      client_id: provider.client_id,
      redirect_uri: redirectURI,
      response_type: "code",
      scope: "openid profile email",
      code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
      state,
      nonce,
    }))
      url.searchParams.set(name, value);
    // The provider has a session of its own, and would otherwise let the last user straight back in.
    if (recall("ask who")) url.searchParams.set("prompt", "login");
    const departure: Departure = { provider, server, state, nonce, verifier, hash: location.hash };
    remember("departure", JSON.stringify(departure));
    location.assign(url);
  } catch (error) {
    tell(error);
  }
}

async function discover(provider: Provider): Promise<oauth.AuthorizationServer> {
  const issuer = new URL(provider.issuer);
  const server = await oauth.processDiscoveryResponse(
    issuer,
    await oauth.discoveryRequest(issuer, optionsFor(provider)),
  );
  const { origin } = new URL(server.token_endpoint ?? issuer);
  if (origin !== issuer.origin)
    throw new Error(`the provider gives out tokens at ${origin}, and the console may call only ${issuer.origin}`);
  return server;
}

/** The service takes an issuer without https only on loopback. */
function isLocal({ issuer }: Provider): boolean {
  return issuer.startsWith("http:");
}

function optionsFor(provider: Provider) {
  return {
    signal: AbortSignal.timeout(timeoutMs),
    [oauth.allowInsecureRequests]: isLocal(provider),
    [oauth.customFetch]: (url: string, init: RequestInit) =>
      fetch(url, init).catch(() => {
        throw new Error(`${provider.issuer} does not answer, or does not allow calls from ${location.origin}`);
      }),
  };
}

/** Finishes the sign-in, if the provider has sent the user back. Call it before the first screen is drawn. */
export async function arrive() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("code") && !answer.has("error")) return;
  const departure: Departure | null = JSON.parse(recall("departure") ?? "null");
  forget("departure");
  replacePlace(departure?.hash ?? "");
  if (token.peek()) return;

  returning.value = true;
  try {
    if (departure?.state !== answer.get("state")) throw new Error("it was not begun in this tab, or is used up");
    const id_token = await redeem(departure, answer);
    const session = await body(api.POST("/login", { body: { id_token } }));
    remember("session", "yes");
    signIn(session.token ?? "");
  } catch (error) {
    remember("ask who", "yes");
    tell(error);
  }
  returning.value = false;
}

/** Returns the ID token for the provider's answer. The service checks its signature, and only this checks its nonce. */
async function redeem({ provider, server, state, nonce, verifier }: Departure, answer: URLSearchParams) {
  // The service judges the token's times, by a clock that is better kept than this device's.
  const client = { client_id: provider.client_id, [oauth.clockTolerance]: 24 * 3600 };
  const code = oauth.validateAuthResponse(server, client, answer, state);
  const options = optionsFor(provider);
  const reply = await oauth.authorizationCodeGrantRequest(
    server,
    client,
    oauth.None(),
    code,
    redirectURI,
    verifier,
    options,
  );
  const tokens = await oauth.processAuthorizationCodeResponse(server, client, reply, { expectedNonce: nonce });
  return tokens.id_token ?? "";
}

function tell(error: unknown) {
  let why = messageOf(error);
  if (error instanceof oauth.AuthorizationResponseError || error instanceof oauth.ResponseBodyError)
    why = `the provider says ${error.error}${error.error_description ? ` (${error.error_description})` : ""}`;
  else if (error instanceof ApiError && error.requestID) why += ` (${error.requestID})`;
  signedOutBecause.value = `The sign-in failed: ${why}.`;
}

/** Signs out at the user's wish. A token from a sign-in is ended at the service; a pasted one stays valid. */
export function leave() {
  if (!recall("session")) return signOut();
  const ended = body(api.POST("/logout", { headers: { Authorization: `Bearer ${token.peek()}` } })).catch((error) => {
    if (error instanceof ApiError && error.status === 401) return; // It has ended already.
    remember(
      "signed out",
      `This tab has forgotten your session, but the service could not end it: ${messageOf(error)}.`,
    );
  });
  signOut("", ended);
  remember("ask who", "yes");
}
