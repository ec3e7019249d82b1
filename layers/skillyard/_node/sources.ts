/** Turns places in the bundle into the author's files and lines. The map is read only when there is a place to turn. */

import { readFileSync } from "node:fs";
import { SourceMap } from "node:module";

const PLACE = new RegExp(String.raw`file://\S{0,1000}/${SHARED.HANDLER_FILE}:(\d+):(\d+)`, "g");

let map: SourceMap | undefined;

export function inSources(text: string, root: string): string {
  if (!text.includes(SHARED.HANDLER_FILE)) return text;
  return text.replace(PLACE, (place, line, column) => {
    map ??= new SourceMap(JSON.parse(readFileSync(`${root}/${SHARED.HANDLER_FILE}.map`, "utf8")));
    const found = map.findEntry(line - 1, column - 1);
    if (!("originalSource" in found)) return place;
    return `${found.originalSource}:${found.originalLine + 1}:${found.originalColumn + 1}`;
  });
}
