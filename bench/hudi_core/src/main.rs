//! Times one read or write with hudi-rs's crate, for bench/race.py and bench/race_writes.py.
//! Prints seconds, rows and MB as a JSON array, or the crate's error.

use std::error::Error;
use std::fs::{self, File};
use std::process::ExitCode;
use std::time::Instant;

use arrow::record_batch::RecordBatch;
use futures::TryStreamExt;
use hudi_core::config::table::TableTypeValue;
use hudi_core::table::{ReadOptions, Table};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "usage: hudi-core-peer read JSON | load TABLE PARQUET | upsert TABLE PARQUET | compact TABLE";

fn megabytes(field: &str) -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kilobytes = status.split_whitespace().skip_while(|word| *word != field).nth(1);
    Ok(kilobytes.ok_or(field)?.parse::<f64>()? / 1024.0)
}

async fn open(path: &str) -> Result<Table> {
    // Built without RocksDB, the crate fails a merge that outgrows this size.
    Ok(Table::new_with_options(path, [("hoodie.memory.merge.max.size", (64u64 << 30).to_string())]).await?)
}

fn read_options(query: &Value, positions: bool) -> Result<ReadOptions> {
    let strings = |key: &str| serde_json::from_value::<Option<Vec<String>>>(query[key].clone());
    let mut filters: Vec<(String, String, String)> = Vec::new();
    filters.extend(serde_json::from_value::<Option<_>>(query["where"].clone())?);
    filters.extend(strings("keys")?.map(|keys| ("_hoodie_record_key".into(), "IN".into(), keys.join(","))));
    let mut options = ReadOptions::new()
        .with_filters(filters)?
        .with_hudi_option("hoodie.merge.use.record.positions", positions.to_string());
    if query["read_optimized"] == true {
        options = options.with_hudi_option("hoodie.read.use.read_optimized.mode", "true");
    }
    options.projection = if query["count"] == true { Some(vec!["passengers".into()]) } else { strings("columns")? };
    Ok(options)
}

/// `request` holds the arguments of `peer_once` in bench/race.py.
async fn read(request: &str) -> Result<usize> {
    let (path, query, stream, positions): (String, Value, bool, bool) = serde_json::from_str(request)?;
    let (table, options) = (open(&path).await?, read_options(&query, positions)?);
    if stream {
        let batches = table.read_stream(&options).await?;
        return Ok(batches.try_fold(0, async |rows, batch| Ok(rows + batch.num_rows())).await?);
    }
    let batches = table.read(&options).await?;
    // Leaked, so that freeing them is not timed.
    Ok(batches.leak().iter().map(RecordBatch::num_rows).sum())
}

fn read_parquet(path: &str) -> Result<Vec<RecordBatch>> {
    // The stored Arrow schema has large strings, which the crate would spend time casting.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let reader = ParquetRecordBatchReaderBuilder::try_new_with_options(File::open(path)?, options)?;
    Ok(reader.with_batch_size(65_536).build()?.collect::<std::result::Result<_, _>>()?)
}

/// The kind of table that `hudic write` creates: its metadata table has files and statistics, and no record index.
async fn create(path: &str) -> Result<Table> {
    let builder = Table::create(path)
        .with_table_name("trips")
        .with_table_type(TableTypeValue::MergeOnRead)
        .with_record_key_fields(["id"])
        .with_ordering_fields(["ts"])
        .with_partition_fields(["part"])
        .with_record_index_enabled(false);
    Ok(builder.create().await?)
}

async fn run(arguments: &[&str]) -> Result<usize> {
    Ok(match *arguments {
        ["read", request] => read(request).await?,
        ["load", table, input] => create(table).await?.append(read_parquet(input)?).await?.num_writes,
        ["upsert", table, input] => open(table).await?.upsert(read_parquet(input)?).await?.num_writes,
        ["compact", table] => open(table).await?.compact().await?.num_writes,
        _ => return Err(USAGE.into()),
    })
}

fn measure(arguments: &[&str]) -> Result<Value> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let (idle, started) = (megabytes("VmRSS:")?, Instant::now());
    let rows = runtime.block_on(run(arguments))?;
    Ok(json!([started.elapsed().as_secs_f64(), rows, megabytes("VmHWM:")? - idle]))
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match measure(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(figures) => println!("{figures}"),
        Err(error) => {
            eprintln!("{error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
