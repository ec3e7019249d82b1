/** The supervisor's requests to AWS: secrets, the people directory and late replies. The SDK would take longer to load. */

import { sign } from "aws4";
import type { Contact } from "skillyard";
import { setTimeout as sleep } from "node:timers/promises";
import { type Response, send } from "./http";
import { named, type Reply } from "./wire";

// An outage should be reported as one, well before a skill's default timeout.
const PAUSES_MS = [0, 100, 400];
const ATTEMPT_MS = 4000;
const THROTTLED = /Throttl|ThroughputExceeded|RequestLimitExceeded/;
const SERVICES = {
  secretsmanager: { target: "secretsmanager", json: "1.1", endpoint: "AWS_ENDPOINT_URL_SECRETS_MANAGER" },
  dynamodb: { target: "DynamoDB_20120810", json: "1.0", endpoint: "AWS_ENDPOINT_URL_DYNAMODB" },
};

const secrets = new Map<string, { read: number; value: string }>();

/** Reads a secret. Values are cached briefly and absence never, so a secret that was just added applies at once. */
export async function secret(key: string): Promise<string | null> {
  const [now, cached] = [Date.now(), secrets.get(key)];
  if (cached && now >= cached.read && now - cached.read < SHARED.CACHE_SECONDS * 1000) return cached.value;
  const SecretId = (process.env[SHARED.SECRET_PREFIX_VARIABLE] ?? "") + key;
  try {
    const { SecretString: value = null } = await call("secretsmanager", "GetSecretValue", { SecretId });
    if (value !== null) secrets.set(key, { read: now, value });
    return value;
  } catch (error) {
    const cause = (error as Error).name;
    if (SHARED.MISSING_CODES.includes(cause)) return null;
    throw named("VaultUnavailableError", `Secrets Manager could not supply '${key}' (${cause}). Try again later.`);
  }
}

/** Before an approved call, which runs only once and must not be spent on a value that has been rotated. */
export function forgetSecrets(): void {
  secrets.clear();
}

export async function person(id: string): Promise<Contact | null> {
  if (Buffer.byteLength(id) > 1024) return null; // longer than any sort key
  const { Item } = await readPeople("GetItem", { Key: { pk: { S: SHARED.PEOPLE_PARTITION_TEXT }, sk: { S: id } } });
  return contacts([Item])[0] ?? null;
}

export async function people(): Promise<Contact[]> {
  const pages: Contact[][] = [];
  let after: unknown;
  do {
    const page = await readPeople("Query", {
      KeyConditionExpression: "pk = :people",
      ExpressionAttributeValues: { ":people": { S: SHARED.PEOPLE_PARTITION_TEXT } },
      ExclusiveStartKey: after,
    });
    pages.push(contacts(page.Items));
    after = page.LastEvaluatedKey;
  } while (after);
  return pages.flat();
}

/** Puts a reply at its presigned address, and gives the problem if it could not. The address is a credential. */
export async function upload(reply: Reply, url: string, ends: number): Promise<string | undefined> {
  let problem = "no time left";
  for (const pause of SHARED.UPLOAD_PAUSES) {
    const left = ends - Date.now() - pause * 1000 - 100;
    if (left <= 0) break;
    await sleep(pause * 1000);
    const ms = Math.min(left, SHARED.UPLOAD_SECONDS * 1000);
    const answer = await send("PUT", url, { "Content-Type": "application/json" }, [JSON.stringify(reply)], ms);
    if (answer.ok) return undefined;
    problem = answer.problem;
  }
  return problem;
}

function readPeople(operation: string, parameters: object): Promise<any> {
  const TableName = process.env[SHARED.PEOPLE_TABLE_VARIABLE];
  return call("dynamodb", operation, { TableName, ConsistentRead: true, ...parameters });
}

function contacts(items: { data: { S: string } }[]): Contact[] {
  return items.flatMap((item) => {
    try {
      const { id, name, emails, identities, roles, spaces, attributes, disabled } = JSON.parse(item.data.S);
      const lists = { emails: emails ?? [], identities: identities ?? [], roles: roles ?? [], spaces: spaces ?? [] };
      return id && !disabled ? [{ id, name: name ?? "", ...lists, attributes: attributes ?? {} }] : [];
    } catch {
      return []; // a damaged record must not hide the others, and admins' lists name it
    }
  });
}

/** Calls an operation that only reads. What it throws is named by AWS's error code. */
async function call(service: keyof typeof SERVICES, operation: string, parameters: object): Promise<any> {
  const { target, json, endpoint } = SERVICES[service];
  const region = process.env.AWS_REGION ?? process.env.AWS_DEFAULT_REGION!;
  const usual = `https://${service}.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
  const url = new URL(process.env[endpoint] ?? process.env.AWS_ENDPOINT_URL ?? usual);
  const body = JSON.stringify(parameters);
  let cause = "";
  for (const pause of PAUSES_MS) {
    if (pause) await sleep(pause);
    const own = { "Content-Type": `application/x-amz-json-${json}`, "X-Amz-Target": `${target}.${operation}` };
    const { headers } = sign({
      service,
      region,
      method: "POST",
      host: url.host,
      path: url.pathname,
      headers: own,
      body,
    });
    const answer = await send("POST", url.href, headers!, [body], ATTEMPT_MS);
    if (answer.ok) return JSON.parse(answer.body.toString());
    cause = errorCode(answer);
    if (answer.status >= 400 && answer.status < 500 && !THROTTLED.test(cause)) break;
  }
  throw named(cause, `${operation} failed`);
}

function errorCode(answer: Response): string {
  try {
    return JSON.parse(answer.body.toString()).__type.split("#").pop();
  } catch {
    return answer.problem;
  }
}
