//! Prints the truth.tsv of the folder given, with each row's features as further columns.

use std::error::Error;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use ptxlint::FeatureTable;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name a labelled folder")?);
    let truth = std::fs::read_to_string(folder.join("truth.tsv"))?;
    let mut rows: Vec<Vec<&str>> = truth.lines().map(|line| line.split('\t').collect()).collect();
    let mut heading = Some(rows.remove(0).join("\t"));
    let mut out = BufWriter::new(std::io::stdout().lock());
    for of_file in rows.chunk_by(|a, b| a[0] == b[0]) {
        let text = std::fs::read_to_string(folder.join(of_file[0][0]))?;
        let table = FeatureTable::of(&text).ok_or("a labelled file is no PTX")?;
        for cells in of_file {
            let features = table.row(cells[1], cells[2]).ok_or("a labelled kernel is missing")?;
            if let Some(heading) = heading.take() {
                let names: String =
                    features.iter().map(|it| format!("\tfeature_{}", it.0)).collect();
                writeln!(out, "{heading}{names}")?;
            }
            let values: String = features.iter().map(|it| format!("\t{}", it.1)).collect();
            writeln!(out, "{}{values}", cells.join("\t"))?;
        }
    }
    Ok(out.flush()?)
}
