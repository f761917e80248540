import { signal } from "@preact/signals";
import createClient from "openapi-fetch";
import type { Schemas } from "./model";
import type { paths } from "./schema";
import { recall, signOut, token } from "./token";

/** The service's base URL. Only the browser knows the path that leads to it. */
export const baseURL = location.origin + location.pathname.replace(/\/console\/?$/, "");

const prefix = "/api/v1/werkbank";

type Routes = { [Path in keyof paths as Path extends `${typeof prefix}${infer Rest}` ? Rest : never]: paths[Path] };

/** A little longer than the gateway waits for a function. */
const timeoutMs = 32_000;

/** With the pause between refreshes, this has the user warned of a service that hangs within 10 s. */
const overdueMs = 4000;

/** How many calls have been waiting for longer than they should. */
export const overdue = signal(0);

/** A call that failed. Its status is 0 if there was no answer. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly requestID?: string,
  ) {
    super(message);
  }
}

/** Reports whether the same call may well succeed later. */
export function isOutage(error: unknown): boolean {
  return error instanceof ApiError && (error.status === 0 || error.status === 429 || error.status >= 500);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

function whyRefused(): string {
  return recall("session")
    ? "Your session has ended. Sign in again."
    : "The service refused the token: it is wrong, has expired or was revoked.";
}

async function send(request: Request): Promise<Response> {
  const secret = token.peek();
  if (secret) request.headers.set("Authorization", `Bearer ${secret}`);
  request.headers.set("Accept", "application/json");
  let late = false;
  const timer = setTimeout(() => {
    late = true;
    overdue.value++;
  }, overdueMs);
  try {
    const response = await fetch(request, { cache: "no-store", signal: AbortSignal.timeout(timeoutMs) });
    if (response.status === 401 && secret) signOut(whyRefused());
    return response;
  } finally {
    clearTimeout(timer);
    if (late) overdue.value--;
  }
}

export const api = createClient<Routes>({ baseUrl: baseURL + prefix, fetch: send });

type Reply<T> = { data?: T; error?: unknown; response: Response };

/** Returns the body of a call's reply, or throws an {@link ApiError}. */
export async function body<T>(call: Promise<Reply<T>>): Promise<T> {
  const { data, error, response } = await call.catch(() => {
    throw new ApiError(0, "the service does not answer");
  });
  if (response.ok) return data as T;
  // A proxy's own error page is not in the API's format.
  const worded = (error as Partial<Schemas["ErrorReply"]> | undefined)?.error;
  throw new ApiError(response.status, worded?.message ?? `the service answered ${response.status}`, worded?.request_id);
}

/** Is {@link body}, but returns null if what the call asks for does not exist. */
export function bodyOrNull<T>(call: Promise<Reply<T>>): Promise<T | null> {
  return body(call).catch((error) => {
    if (error instanceof ApiError && error.status === 404) return null;
    throw error;
  });
}
