import type { Dialect } from '../database/port.ts';

/** Tables that are versioned together. Each entry of `migrations` raises the version by one. */
export interface Component {
  readonly name: string;
  readonly migrations: readonly ((dialect: Dialect) => readonly string[])[];
}

export const ID = 'varchar(36)';
export const NAME = 'varchar(200)';
export const WORD = 'varchar(20)';
const JOB_KEY = `app_name ${NAME} not null, job_id ${NAME} not null, tenant_id ${NAME} not null`;

export function table(name: string, ...columns: string[]): string {
  return `create table ${name} (\n  ${columns.join(',\n  ')}\n)`;
}

export const VERSION_TABLE = table(
  'tql_schema_version',
  `component ${WORD} not null primary key`,
  'version integer not null',
);

/** In every database that jobs write to, because these rows commit with the work that they describe. */
export const progressTables: Component = {
  name: 'progress',
  migrations: [
    ({ columnTypes: { longText, bigint, instant } }) => [
      table(
        'tql_job_checkpoint',
        'checkpoint_id varchar(64) not null, partition_number integer not null',
        JOB_KEY,
        `business_date date not null, step_id ${NAME} not null, kind ${WORD} not null`,
        `owner_id ${ID} not null, lineage_id ${ID} not null, token ${ID}`,
        `params ${longText} not null, reader ${longText}, key_range ${longText}`,
        `last_key ${longText}, written_rows ${bigint} not null, skipped_rows ${bigint} not null`,
        `outcome ${longText}, updated_at ${instant} not null`,
        'primary key (checkpoint_id, partition_number)',
      ),
      table(
        'tql_job_skips',
        `lineage_id ${ID} not null, step_id ${NAME} not null, partition_number integer not null`,
        `row_position ${bigint} not null, written_by ${ID}`,
        `execution_id ${ID} not null, key_column ${longText} not null, row_key ${longText}`,
        `message ${longText}, created_at ${instant} not null`,
        'primary key (lineage_id, step_id, partition_number, row_position)',
      ),
    ],
  ],
};

/** On `main` alone. */
export const engineTables: Component = {
  name: 'engine',
  migrations: [
    ({ columnTypes: { longText, bigint, instant }, tuneBulkColumn }) => [
      table('tql_job_lock', JOB_KEY, `start_count ${bigint} not null`, 'primary key (app_name, job_id, tenant_id)'),
      table(
        'tql_job_execution',
        `execution_id ${ID} not null primary key`,
        JOB_KEY,
        `run_number ${bigint} not null, business_date date not null, params ${longText} not null`,
        `trigger_type ${WORD} not null, source_id ${ID}, lineage_id ${ID} not null, datasource ${NAME} not null`,
        `fire_time ${instant}, purpose ${WORD}`,
        `status ${WORD} not null, exit_message ${longText}, transition_count integer not null`,
        `start_time ${instant} not null, end_time ${instant}, cancel_requested ${instant}`,
        `owner_node ${NAME} not null, owner_process varchar(500) not null`,
        `heartbeat_at ${instant} not null, liveness_window_ms ${bigint} not null`,
      ),
      'create index tql_execution_by_date on tql_job_execution (app_name, job_id, business_date, tenant_id, run_number)',
      'create index tql_execution_by_status on tql_job_execution (status, app_name, job_id)',
      'create index tql_execution_by_job on tql_job_execution (app_name, job_id, start_time)',
      'create index tql_execution_by_time on tql_job_execution (app_name, start_time)',
      table(
        'tql_step_execution',
        `execution_id ${ID} not null, step_id ${NAME} not null, step_number integer not null`,
        `status ${WORD} not null, start_time ${instant} not null, end_time ${instant}`,
        `affected_rows ${bigint}, skipped_rows ${bigint}, message ${longText}, result ${longText}`,
        'primary key (execution_id, step_id)',
      ),
      table(
        'tql_job_transition',
        `execution_id ${ID} not null, transition_id ${ID} not null, transition_number integer not null`,
        `occurred_at ${instant} not null, event ${WORD} not null, from_status ${WORD} not null, to_status ${WORD} not null`,
        `step_id ${NAME}, node ${NAME} not null, message ${longText}`,
        'primary key (execution_id, transition_id)',
      ),
      table(
        'tql_job_queue',
        `entry_id ${ID} not null primary key`,
        JOB_KEY,
        `business_date date not null, trigger_type ${WORD} not null, source_id ${ID}, purpose ${WORD}`,
        `scope ${WORD} not null, waits integer not null, due_time ${instant} not null, ordinal integer not null`,
      ),
      'create index tql_queue_by_job on tql_job_queue (app_name, job_id, business_date)',
      'create index tql_queue_by_source on tql_job_queue (source_id)',
      table(
        'tql_job_waiter',
        `waiter_id ${ID} not null primary key`,
        JOB_KEY,
        `waiting_since ${instant} not null, renewed_at ${instant} not null`,
      ),
      table(
        'tql_job_schedule',
        `app_name ${NAME} not null, job_id ${NAME} not null, signature varchar(64)`,
        `registered_at ${instant} not null, settled_until ${instant} not null`,
        `paused_at ${instant}, paused_by ${NAME}, pause_reason ${longText}`,
        'primary key (app_name, job_id)',
      ),
      table(
        'tql_job_claim',
        `app_name ${NAME} not null, fire_time ${instant} not null, job_id ${NAME} not null`,
        `outcome ${WORD} not null, node ${NAME} not null, claimed_at ${instant} not null`,
        'primary key (app_name, fire_time, job_id)',
      ),
      table('tql_app', `app_name ${NAME} not null primary key, deadlines_checked_until ${instant}`),
      table(
        'tql_node',
        `member_id ${ID} not null primary key, app_name ${NAME} not null, node ${NAME} not null`,
        `owner_process varchar(500) not null, timezone ${NAME} not null`,
        `heartbeat_at ${instant} not null, liveness_window_ms ${bigint} not null`,
      ),
      table(
        'tql_alert',
        `alert_id ${ID} not null primary key, alert_key varchar(64) not null unique, app_name ${NAME} not null`,
        `source ${WORD} not null, code ${WORD} not null, message ${longText} not null, payload ${longText} not null`,
        `raised_at ${instant} not null, ended_at ${instant}`,
      ),
      'create index tql_alert_by_time on tql_alert (app_name, raised_at)',
      'create index tql_alert_by_end on tql_alert (app_name, ended_at)',
      table(
        'tql_spool',
        `spool_id ${ID} not null primary key, execution_id ${ID} not null`,
        `column_list ${longText}, row_count ${bigint}, created_at ${instant} not null`,
      ),
      'create index tql_spool_by_execution on tql_spool (execution_id)',
      table(
        'tql_spool_page',
        `spool_id ${ID} not null, end_row ${bigint} not null, page ${longText} not null`,
        'primary key (spool_id, end_row)',
      ),
      ...tuneBulkColumn('tql_spool_page', 'page'),
      table(
        'tql_doc_sequence',
        `app_name ${NAME} not null, tenant_id ${NAME} not null, name ${NAME} not null, last_value ${bigint} not null`,
        'primary key (app_name, tenant_id, name)',
      ),
    ],
  ],
};
