"""Cases for the record processors, readers and writers. fastavro makes and reads the Avro."""

import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro

from comparison import Case, Difference, FlowFile, Properties, Service
from rest import Json

CSV_IN, CSV_OUT = Service("CSVReader"), Service("CSVRecordSetWriter")
JSON_IN, JSON_OUT = Service("JsonTreeReader"), Service("JsonRecordSetWriter")
AVRO_IN, AVRO_OUT = Service("AvroReader"), Service("AvroRecordSetWriter")

TABLE = 'id,name,state,price\n1,Ann,NY,1.5\n2,"Lee, Bo",CA,20.25\n3,Zoë,NY,\n'
ORDERS = json.dumps(
    [
        {"id": 1, "who": {"name": " Ann Lee "}, "day": "14.03.2024", "n": [{"q": 2}, {"q": 10}]},
        {"id": 2, "who": {"name": "Bo"}, "day": "01.12.1999", "n": [{"q": 30}, {"q": 4}]},
    ]
)


def schema(**fields: Json) -> Json:
    listed = [{"name": name, "type": kind} for name, kind in fields.items()]
    return {"type": "record", "name": "row", "fields": listed}


ROW = schema(id="int", name="string", price=["null", "double"])
RICH = schema(
    raw="bytes",
    kind={"type": "enum", "name": "kind", "symbols": ["A", "B"]},
    tags={"type": "map", "values": {"type": "array", "items": ["null", "long"]}},
    cost={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    day={"type": "int", "logicalType": "date"},
    at={"type": "long", "logicalType": "timestamp-millis"},
)
RICH_RECORD = {
    "raw": b"\xff\x00",
    "kind": "B",
    "tags": {"x": [None, -(2**63)]},
    "cost": Decimal("-12.30"),
    "day": date(2024, 3, 14),
    "at": datetime(2024, 3, 14, 9, 30, tzinfo=UTC),
}
REGISTRY = Service("AvroSchemaRegistry", {"row": json.dumps(ROW)})
BY_NAME: Properties = {"schema-access-strategy": "schema-name", "schema-registry": REGISTRY}
NAMED_TABLE = FlowFile(TABLE.encode(), {"schema.name": "row"})


def avro(definition: Json, *records: Json, codec: str = "null") -> bytes:
    file = io.BytesIO()
    fastavro.writer(file, definition, records, codec)
    return file.getvalue()


def avro_records(content: bytes) -> object:
    reader = fastavro.reader(io.BytesIO(content))
    return reader.codec, list(reader)


def formats(reader: Service, writer: Service) -> Properties:
    return {"Record Reader": reader, "Record Writer": writer}


def older(reader: Service, writer: Service) -> Properties:
    return {"record-reader": reader, "record-writer": writer}


def by_path(rules: Properties) -> Properties:
    return {
        **formats(JSON_IN, JSON_OUT),
        "Replacement Value Strategy": "record-path-value",
        **rules,
    }


DAY = avro(schema(day={"type": "int", "logicalType": "date"}), {"day": date(2024, 3, 14)})
ROWS = [{"id": 1, "name": "Zoë", "price": 1.5}, {"id": -2, "name": "", "price": None}]

# fmt: off
RECORD_CASES = [
    Case("CSV to JSON", "ConvertRecord", formats(CSV_IN, JSON_OUT), [TABLE, "a,b\n"], "success"),
    Case("JSON to CSV", "ConvertRecord", formats(JSON_IN, CSV_OUT),
         ['[{"a":1,"b":"x,y"},{"a":2,"c":true}]', '{"a":'], "success, failure"),
    Case("a quote in CSV", "ConvertRecord", formats(JSON_IN, CSV_OUT), ['{"a":"x\\"y"}'], "success",
         differs=Difference("Escape Character is unset, so quotes are doubled.",
                            nifi={"success": ['a\n"x\\"y"\n']}, ours={"success": ['a\n"x""y"\n']})),
    Case("no records", "ConvertRecord",
         {**formats(CSV_IN, CSV_OUT), "Include Zero Record FlowFiles": "false"},
         ["a,b\n", TABLE], "success"),
    Case("inferred Avro", "ConvertRecord", formats(CSV_IN, AVRO_OUT), [TABLE], "success",
         read=avro_records),
    Case("nested JSON to Avro", "ConvertRecord", formats(JSON_IN, AVRO_OUT), [ORDERS], "success",
         read=avro_records),
    Case("Avro to JSON", "ConvertRecord", formats(AVRO_IN, JSON_OUT),
         [avro(ROW, *ROWS), avro(ROW, *ROWS, codec="deflate"), "no Avro"], "success, failure"),
    Case("Avro's types", "ConvertRecord",
         formats(AVRO_IN, Service("AvroRecordSetWriter", {"compression-format": "DEFLATE"})),
         [avro(RICH, RICH_RECORD)], "success", read=avro_records),
    Case("Avro's dates in a format", "ConvertRecord",
         formats(AVRO_IN, Service("JsonRecordSetWriter", {"Date Format": "dd.MM.yyyy"})),
         [DAY], "success"),
    Case("Avro's dates without a format", "ConvertRecord", formats(AVRO_IN, JSON_OUT),
         [DAY], "success",
         differs=Difference("A date is the same key as in CSV or JSON.",
                            nifi={"success": ['[{"day":1710374400000}]']},
                            ours={"success": ['[{"day":"2024-03-14"}]']})),
    Case("a writer's schema by name", "ConvertRecord",
         formats(CSV_IN, Service("AvroRecordSetWriter", BY_NAME)),
         [NAMED_TABLE, TABLE], "success, failure", read=avro_records),
    Case("a reader's schema by name", "ConvertRecord",
         formats(Service("CSVReader", {**BY_NAME, "Skip Header Line": "true"}), JSON_OUT),
         [NAMED_TABLE], "success"),
    Case("numbers as written", "ConvertRecord", formats(CSV_IN, JSON_OUT),
         ["zip,price\n01220,1.10\n"], "success",
         differs=Difference("Values pass through as written.",
                            nifi={"success": ['[{"zip":1220,"price":1.1}]']},
                            ours={"success": ['[{"zip":"01220","price":1.10}]']})),
    Case("JSON lines", "ConvertRecord",
         formats(CSV_IN, Service("JsonRecordSetWriter", {"output-grouping": "output-oneline"})),
         ["a\n1\n2\n"], "success",
         differs=Difference("The last line ends too, so that files can be joined.",
                            nifi={"success": ['{"a":1}\n{"a":2}']},
                            ours={"success": ['{"a":1}\n{"a":2}\n']})),
    Case("in twos", "SplitRecord", {**formats(CSV_IN, CSV_OUT), "Records Per Split": "2"},
         [TABLE, "a,b\n"], "splits, original"),
    Case("single objects", "SplitRecord", {**formats(JSON_IN, JSON_OUT), "Records Per Split": "1"},
         [ORDERS, '[{"a":1},{'], "splits, original, failure"),
    # NiFi numbers partitions in the order of a hash table.
    Case("by a field", "PartitionRecord", {**older(CSV_IN, CSV_OUT), "state": "/state"},
         [TABLE], "success, original", varying=["fragment.index"]),
    Case("by null, a record and a test", "PartitionRecord",
         {**older(JSON_IN, JSON_OUT), "none": "/none", "first": "/n[0]/q", "late": "/id > 1"},
         [ORDERS, "["], "success, original, failure", varying=["fragment.index"]),
    Case("literals", "UpdateRecord",
         {**formats(CSV_IN, CSV_OUT), "/state": "${field.value:toLower()}-${field.name}",
          "/row": "${filename}#${record.index}"}, [TABLE], "success"),
    Case("literals and types", "UpdateRecord",
         {**formats(JSON_IN, JSON_OUT), "/id": "${field.value:plus(1)}", "/n[*][./q > 9]/q": "0",
          "/new": "7", "//name": "${field.type}"}, [ORDERS, "{"],
         "success, failure"),
    Case("inside a missing record", "UpdateRecord", {**formats(JSON_IN, JSON_OUT), "/no/b": "x"},
         ['{"a":1}'], "success",
         differs=Difference("A field is never put in another place than its path names.",
                            nifi={"success": ['[{"a":1,"b":"x"}]']},
                            ours={"success": ['[{"a":1}]']})),
    Case("a padded number", "UpdateRecord", by_path({"/a": "padLeft(/a, 3, '0')"}),
         ['{"a":1}'], "success",
         differs=Difference("A text function gives text.", nifi={"success": ['[{"a":1}]']},
                            ours={"success": ['[{"a":"001"}]']})),
    Case("relative paths", "UpdateRecord", by_path({"/who/name": "../../day", "/n[0]": "/n[-1]"}),
         [ORDERS], "success"),
    Case("a new root", "UpdateRecord", by_path({"/": "/who"}), [ORDERS], "success"),
    *(Case(path, "UpdateRecord", by_path({"/new": path}), [ORDERS], "success") for path in [
        "concat(toUpperCase(trim(/who/name)), '-', /id)",
        "concat(substring(/day, 3, -1), '|', substring(/day, 0, -2), '|', substring(/day, 8, 99))",
        "concat(substringBefore(/day, '.'), substringAfterLast(/day, '.'), "
        "substringAfter(/day, 'x'), substringBeforeLast(/day, '.'))",
        r"replaceRegex(replace(/day, '.', '/'), '(\d+)/(\d+).*', '$2-$1')",
        "format(toDate(/day, 'dd.MM.yyyy'), 'yyyy-MM-dd')",
        "coalesce(/none, padLeft(/day, 12, '0'))",
        "concat(fieldName(/who), base64Encode(/day), padRight(/id, 2), count(/n[*]))",
        "/who/name[not(startsWith(., 'B'))]",
    ]),
    Case("by count", "MergeRecord", {**older(CSV_IN, CSV_OUT), "min-records": "3"},
         ["a,b\n1,x\n2,y\n", "a,b\n3,z\n"], "merged, original", varying=["filename"]),
    Case("into Avro", "MergeRecord", {**older(JSON_IN, AVRO_OUT), "min-records": "2"},
         ['{"a":1}', '{"a":2}'], "merged, original", read=avro_records, varying=["filename"]),
]
# fmt: on
