use apache_avro::types::Value;

use super::*;

fn avro() -> ReaderConfig {
    ReaderConfig { format: ReaderFormat::Avro, schema: None, dates: None }
}

fn to_avro(codec: &str, fields: Option<&str>) -> WriterConfig {
    let schema =
        fields.map(|fields| format!(r#"{{"type":"record","name":"r","namespace":"n","fields":[{fields}]}}"#));
    let schema = schema.map(|text| Schema::parse(&text).unwrap());
    WriterConfig { format: WriterFormat::Avro(codec.parse().unwrap()), schema, dates: None }
}

fn by_library(file: &[u8]) -> Vec<Value> {
    apache_avro::Reader::new(file).unwrap().map(Result::unwrap).collect()
}

#[test]
fn every_type_survives_every_codec() {
    let fields = r#"{"name":"b","type":"boolean"},{"name":"f","type":"float"},{"name":"raw","type":"bytes"},
        {"name":"l","type":["null","int","long"]},{"name":"m","type":{"type":"map","values":"double"}},
        {"name":"e","type":{"type":"enum","name":"e","symbols":["A","B"]}},{"name":"e2","type":"e"},
        {"name":"d","type":{"type":"fixed","name":"d","size":9,"logicalType":"decimal","precision":20,"scale":2}},
        {"name":"day","type":{"type":"int","logicalType":"date"}},
        {"name":"t","type":{"type":"int","logicalType":"time-millis"}},
        {"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},
        {"name":"kids","type":{"type":"array","items":"r"}}"#;
    let record = concat!(
        r#"{"b":true,"f":0.1,"raw":[-1,0],"l":-9223372036854775808,"m":{"z":1.5,"a":1e300},"e":"B","e2":"A","#,
        r#""d":-1234567.80,"day":"1969-12-31","t":"09:30:00","at":"2024-03-14T09:30:00.000001Z","kids":[]}"#
    );
    let nested = record.replace("[]", &format!("[{record}]"));
    let objects = format!("[{}]", vec![nested; 600].join(","));
    for codec in ["null", "deflate", "snappy"] {
        let file = convert_bytes(&json(), &to_avro(codec, Some(fields)), objects.as_bytes()).unwrap();
        let output = convert(&avro(), &to_json(), &file).unwrap();
        assert!(output == objects, "{output:.600}");
        let copy = convert_bytes(&avro(), &to_avro("null", None), &file).unwrap();
        let values = by_library(&file);
        assert!(values.len() == 600 && values == by_library(&copy));
        let Value::Record(first) = &values[0] else { panic!("{:?}", values[0]) };
        assert_eq!([&first[8].1, &first[9].1], [&Value::Date(-1), &Value::TimeMillis(34_200_000)]);
    }
}

#[test]
fn an_inferred_schema_loses_no_digit() {
    let input = r#"{"a b":1,"a_b":[{"x":1},"y"],"big":1,"n":1}{"a b":"x","big":123456789012345678901234567890,"n":1.5}"#;
    let file = convert_bytes(&json(), &to_avro("null", None), input.as_bytes()).unwrap();
    assert_eq!(by_library(&file).len(), 2);
    let expected = concat!(
        r#"[{"a_b_2":1,"a_b":[{"x":1},"y"],"big":"1","n":1.0},"#,
        r#"{"a_b_2":"x","a_b":null,"big":"123456789012345678901234567890","n":1.5}]"#
    );
    assert_eq!(convert(&avro(), &to_json(), &file).unwrap(), expected);
    let empty = convert_bytes(&csv(), &to_avro("null", None), b"a,b\n").unwrap();
    assert_eq!(convert(&avro(), &to_csv(), empty).unwrap(), "a,b\n");
}

#[test]
fn a_value_that_does_not_fit_is_named() {
    let writer = to_avro(
        "null",
        Some(r#"{"name":"a","type":{"type":"bytes","logicalType":"decimal","precision":3,"scale":1}}"#),
    );
    for (value, found) in [("1.25", "1.25"), ("100", "100"), ("1e999999999", "1e9"), ("null", "null")] {
        let input = format!("{{\"a\":1}}\n{{\"a\":{value}}}");
        problem(convert_bytes(&json(), &writer, input.as_bytes()), &["line 2", found, "3 digits"]);
    }
}

#[test]
fn an_empty_block_is_not_the_end_and_damage_is_noticed() {
    let file = convert_bytes(&csv(), &to_avro("null", None), b"a,b\n1,x\n2,y\n").unwrap();
    let marker = &file[file.len() - 16..];
    let header = file.windows(16).position(|window| window == marker).unwrap() + 16;
    let padded = [&file[..header], &[0, 0], marker, &file[header..]].concat();
    assert_eq!(convert(&avro(), &to_csv(), padded).unwrap(), "a,b\n1,x\n2,y\n");
    for length in (0..file.len()).filter(|length| *length != header) {
        problem(convert(&avro(), &to_csv(), &file[..length]), &["Avro"]);
    }
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let mut damaged = file.clone();
        damaged[random.usize(..file.len())] = random.u8(..);
        assert!(!matches!(convert(&avro(), &to_json(), damaged), Err(Error::Io(_))));
    }
}
