// A front end of test/fixtures/family, whose route has an `output` and no `view`. Nothing here is cast.
import createClient from 'openapi-fetch';
import type { paths } from './api.js';

export async function visit(baseUrl: string) {
  const api = createClient<paths>({ baseUrl });
  const { data } = await api.POST('/family/Import', {
    params: { query: { wait: 10 } },
    body: { id: 'generated', rows: ['count', 'count'] },
  });
  let run = data;
  while (run && run.status !== 'completed') {
    const params = { path: { id: run.id }, query: { wait: 10, after: run.revision } };
    run = (await api.GET('/family/Import/{id}', { params })).data;
  }
  const counts: (number | undefined)[] = [run?.result?.imported, run?.progress?.done];
  return counts;
}

type Run = paths['/family/Import/{id}']['delete']['responses'][200]['content']['application/json'];

// @ts-expect-error `output` leaves this out
export type Hidden = NonNullable<Run['result']>['hidden'];
// @ts-expect-error it is a number
export const text: NonNullable<Run['result']>['imported'] = '2';
