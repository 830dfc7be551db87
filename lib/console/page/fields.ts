// A form's fields, from a JSON Schema.
import type { JsonSchema } from '../../model/json-schema.js';
import { h } from './dom.js';

export interface Field {
  readonly element: HTMLElement;
  /** Undefined for an optional field that was left empty. Throws if it holds bad JSON. */
  value(): unknown;
}

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

/** @param path dotted, as errors give it */
export function fieldOf(schema: JsonSchema, example: unknown, path = '', required = true): Field {
  const name = path.split('.').at(-1) || 'Input';
  // An optional group could not be told from an empty one, so it is entered as JSON.
  if (schema.type === 'object' && schema.properties && required) {
    const fields = Object.entries(schema.properties).map(([key, inner]) => {
      const isRequired = schema.required?.includes(key) ?? false;
      return [key, fieldOf(inner, Object(example)[key], path ? `${path}.${key}` : key, isRequired)] as const;
    });
    const elements = fields.map(([, { element }]) => element);
    return {
      element: path ? h('fieldset', {}, h('legend', {}, name), ...elements) : h('div', {}, ...elements),
      value: () => Object.fromEntries(fields.map(([key, field]) => [key, field.value()])),
    };
  }
  const { control, kind, parse } = controlOf(schema, example, required);
  control.name = path;
  const hints = [kind, !required && 'optional', typeof schema.description === 'string' && schema.description].filter(
    Boolean,
  );
  return {
    element: h(
      'label',
      { class: 'field' },
      h('span', {}, h('code', {}, name), h('small', {}, hints.join(' · '))),
      control,
    ),
    value() {
      if (control.value === '' && !(required && schema.type === 'string')) return undefined;
      try {
        return parse(control.value);
      } catch (error) {
        throw new Error(`${path || name} is not JSON: ${(error as Error).message}`);
      }
    },
  };
}

function controlOf(
  schema: JsonSchema,
  example: unknown,
  required: boolean,
): { control: Control; kind: string; parse(text: string): unknown } {
  const choices = schema.enum ?? (schema.type === 'boolean' ? [true, false] : undefined);
  if (choices) {
    const options = choices.map((choice) =>
      h('option', { value: JSON.stringify(choice), selected: choice === example }, String(choice)),
    );
    return {
      control: h('select', {}, !required && h('option', { value: '' }), ...options),
      kind: 'choice',
      parse: JSON.parse,
    };
  }
  const value = example === undefined ? '' : String(example);
  if (schema.type === 'string')
    return { control: h('input', { value, spellcheck: 'false' }), kind: schema.format ?? 'text', parse: String };
  if (schema.type === 'integer' || schema.type === 'number') {
    return { control: h('input', { type: 'number', step: 'any', value }), kind: schema.type, parse: Number };
  }
  const text = JSON.stringify(example, null, 2) ?? '';
  const rows = Math.min(12, text.split('\n').length + 1);
  return { control: h('textarea', { rows, spellcheck: 'false' }, text), kind: 'JSON', parse: JSON.parse };
}
