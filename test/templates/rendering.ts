import { AppFolder } from '../../adapters/files/app-folder.ts';
import { parseJson } from '../../adapters/values/structured.ts';
import { Template } from '../../engine/templates/template.ts';

/** A folder that has `files` in memory. */
class MemoryFolder extends AppFolder {
  constructor(files) {
    super('.');
    this.isFile = (name) => Object.hasOwn(files, name);
    this.contains = () => true;
    this.read = (name) => files[name];
  }
}

/** The template in the first of `files`. */
export const compile = (files) => Template.load(new MemoryFolder(files), Object.keys(files)[0]);

/** `payload` is an object, or JSON text. */
export function render(files, payload = {}, limits = {}) {
  return compile(files).render(
    { payload: parseJson(typeof payload === 'string' ? payload : JSON.stringify(payload)) },
    limits,
  );
}

export const html = (source, ...rest) => render({ 'a.html': source }, ...rest);
export const text = (source, ...rest) => render({ 'a.txt': source }, ...rest);
