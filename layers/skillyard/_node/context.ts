/** Makes what a handler is given. */

import type { Contact, Contacts, Logger, SkillContext } from "skillyard";
import type { Redactor } from "./redaction";
import { type Bundle, type Invocation, named, type Services } from "./wire";

export type Ask = <Name extends keyof Services>(service: Name, about?: string) => Awaited<ReturnType<Services[Name]>>;

export function contextOf(event: Invocation, bundle: Bundle, log: Logger, ask: Ask, redactor: Redactor): SkillContext {
  const { caller, agent_persona: persona, tokens = {} } = event;
  redactor.addTokens(Object.values(tokens));
  if (event.files?.length) require("./files").placeFiles(event.input, event.files);
  const contacts = bundle.permissions.includes(SHARED.CONTACTS_PERMISSION_TEXT) ? directory(ask) : undefined;
  return {
    input: event.input,
    runId: event.run_id,
    caller: {
      agent: caller.agent,
      person: caller.person ?? undefined,
      roles: caller.roles,
      space: caller.space ?? undefined,
    },
    agentPersona: persona
      ? {
          displayName: persona.display_name ?? undefined,
          title: persona.title ?? undefined,
          emailSignature: persona.email_signature ?? undefined,
        }
      : undefined,
    selfEmail: event.self_email ?? undefined,
    contacts,
    contactService: contacts,
    config: structuredClone(bundle.config ?? {}),
    log,
    secret(name) {
      const key = name.toLowerCase();
      if (!bundle.secrets.includes(key)) throw undeclared("Secret", name);
      const value = ask("secret", key);
      if (value === null) throw named("MissingSecretError", SHARED.MISSING_SECRET_TEXT.replace("{}", key));
      redactor.add(value);
      return value;
    },
    token(connection) {
      if (!Object.hasOwn(tokens, connection)) throw undeclared("Connection", connection);
      return tokens[connection];
    },
  };
}

function undeclared(kind: string, name: string): Error {
  const noun = kind.toLowerCase();
  return named(
    `Undeclared${kind}Error`,
    `The ${noun} '${name}' is not declared. Add it to "${noun}s" in the manifest.`,
  );
}

function directory(ask: Ask): Contacts {
  return {
    get: async (person) => (person && ask("person", person)) || undefined,
    async search(query, limit = 10) {
      if (limit < 1) throw new RangeError("limit must be at least 1");
      const words = wordsOf(fold(query));
      const ranked = (words.length ? ask("people") : []).map((contact) => ({ contact, score: rank(contact, words) }));
      const order = ({ contact }: (typeof ranked)[number]) => `${fold(contact.name)}\0${contact.id}`;
      return ranked
        .filter(({ score }) => score)
        .sort((one, other) => other.score - one.score || (order(one) < order(other) ? -1 : 1))
        .slice(0, limit)
        .map(({ contact }) => contact);
    },
  };
}

/** Scores a match: 3 for a whole field, 2 for whole words, 1 for parts of words, 0 for none. */
function rank(contact: Contact, words: string[]): number {
  const fields = [contact.id, contact.name, ...contact.emails, ...contact.identities].map(fold);
  if (fields.includes(words.join(" "))) return 3;
  const text = fields.join(" ");
  if (words.every((word) => wordsOf(text).includes(word))) return 2;
  return Number(words.every((word) => text.includes(word)));
}

/** Drops case and accents, as people do when they type names. By way of capitals, ß becomes ss. */
function fold(text: string): string {
  return text
    .normalize("NFKD")
    .toUpperCase()
    .toLowerCase()
    .replaceAll("ς", "σ")
    .replace(/\p{Mn}/gu, "");
}

function wordsOf(text: string): string[] {
  return text.match(/\S+/g) ?? [];
}
