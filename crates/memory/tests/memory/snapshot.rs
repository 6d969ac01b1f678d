use expweaver_memory::{
    BankHeader, BankVersion, Entry, EntryId, Experience, KEY, MemoryError, SnapshotReader,
    SnapshotWriter,
};

use crate::{bits, entry};

fn header(entries: usize) -> BankHeader {
    BankHeader { version: BankVersion(7), next_id: EntryId(9), dimensions: 4, entries }
}

fn write(header: &BankHeader, entries: &[Entry]) -> Result<Vec<u8>, MemoryError> {
    let mut writer = SnapshotWriter::new(Vec::new(), header)?;
    entries.iter().try_for_each(|entry| writer.push(entry))?;
    writer.finish()
}

fn read(bytes: &[u8]) -> Result<(BankHeader, Vec<Entry>), MemoryError> {
    let reader = SnapshotReader::new(bytes)?;
    Ok((reader.header(), reader.collect::<Result<_, _>>()?))
}

fn sample() -> Vec<u8> {
    write(&header(2), &[entry(3), entry(8)]).unwrap()
}

#[test]
fn a_snapshot_gives_back_every_bit() {
    let (found, entries) = read(&sample()).unwrap();
    assert_eq!(found, header(2));
    assert_eq!(entries, [entry(3), entry(8)]);
    assert_eq!(bits(&entries[0].experience), bits(&entry(3).experience));

    let empty = write(&header(0), &[]).unwrap();
    assert_eq!(read(&empty).unwrap(), (header(0), Vec::new()));
}

#[test]
fn the_bytes_follow_the_documented_layout() {
    let mut entry = entry(3);
    entry.experience = Experience {
        query: "q".into(),
        reasoning: String::new(),
        answer: "a".into(),
        reference: "r".into(),
        summary: "s".into(),
        reward: 1.0,
        vectors: [(KEY.into(), vec![-2.0])].into(),
        ..entry.experience
    };
    let header = BankHeader { dimensions: 1, ..header(1) };
    let expected = [
        &b"EXPWBANK\x01\0\0\0"[..],
        &[7, 9, 1, 1].map(u64::to_le_bytes).concat(),
        b"\x03\0\0\0\0\0\0\0\0\x02\0\0\0",
        &[3, u64::MAX - 3, 5, 4].map(u64::to_le_bytes).concat(),
        b"\0\0\x80\x3f",
        b"\x01\0\0\0q\0\0\0\0\x01\0\0\0a\x01\0\0\0r\x01\0\0\0s",
        b"\x01\0\0\0\x03\0\0\0key\x01\0\0\0\0\0\0\xc0",
    ];
    assert_eq!(write(&header, &[entry]).unwrap(), expected.concat());
}

#[test]
fn a_snapshot_cut_at_any_byte_is_reported_as_cut_short() {
    let bytes = sample();
    for length in 0..bytes.len() {
        let result = read(&bytes[..length]);
        assert!(matches!(result, Err(MemoryError::Truncated)), "{length}");
    }
}

#[test]
fn no_damaged_byte_reads_back_as_the_original() {
    let original = read(&sample()).unwrap();
    for position in 0..sample().len() {
        let mut bytes = sample();
        bytes[position] ^= 0xff;
        assert_ne!(read(&bytes).ok().as_ref(), Some(&original), "{position}");
    }
}

#[test]
fn foreign_newer_oversized_and_overlong_files_are_told_apart() {
    let refusal = |change: fn(&mut Vec<u8>)| {
        let mut bytes = sample();
        change(&mut bytes);
        read(&bytes).unwrap_err().to_string()
    };
    assert!(refusal(|bytes| bytes[0] = b'{').contains("not a bank snapshot"));
    assert!(refusal(|bytes| bytes[8] = 2).contains("has format 2"));
    let first_text_length = |bytes: &mut Vec<u8>| bytes[93..97].fill(0xff);
    assert!(refusal(first_text_length).contains("a text claims a length of 4294967295"));
    assert!(refusal(|bytes| bytes.push(0)).contains("data follows its last entry"));
}

#[test]
fn the_writer_refuses_what_the_reader_would() {
    let refusal = |entries: &[Entry]| write(&header(2), entries).unwrap_err().to_string();
    assert!(refusal(&[entry(1)]).contains("should hold 2 entries and has 1"));
    assert!(refusal(&[entry(2), entry(1)]).contains("entry 1 comes after entry 2"));
    assert!(refusal(&[entry(9)]).contains("not below the next id"));

    let mut bad = entry(1);
    bad.experience.query = "x".repeat((64 << 20) + 1);
    assert!(refusal(std::slice::from_ref(&bad)).contains("the query of entry 1"));
    bad.experience.vectors.clear();
    assert!(refusal(&[bad]).contains("the key of entry 1 is missing"));
}

#[test]
fn a_sink_that_fills_up_fails_the_snapshot() {
    let mut space = [0; 100];
    let mut writer = SnapshotWriter::new(&mut space[..], &header(1)).unwrap();
    let result = writer.push(&entry(1)).and_then(|()| writer.finish());
    assert!(matches!(result, Err(MemoryError::Io(_))));
}
