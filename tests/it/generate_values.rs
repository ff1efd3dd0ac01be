//! Generated tests catch bugs in code that takes or gives each kind of value.

use crate::common::Sample;

/// Writes tests for the first file, which must pass, and fail after each edit. Gives their text.
#[track_caller]
fn catch(sample: &Sample, source: &str, command: &str, bugs: &[(&str, &str)]) -> String {
    let generated = sample.json(&format!("test generate {source} --write"));
    let (code, original) = (generated["files"][0]["code"].as_str().unwrap(), sample.read(source));
    assert!(sample.passes(command), "{code}");
    for (right, wrong) in bugs {
        assert!(original.contains(right));
        sample.write(source, original.replace(right, wrong));
        assert!(!sample.passes(command), "`{wrong}` for `{right}` passes:\n{code}");
    }
    code.into()
}

#[track_caller]
fn catch_in_python(source: &str, bugs: &[(&str, &str)]) -> String {
    catch(&Sample::of(&format!("--- m.py\n{source}")), "m.py", "python -B -m pytest -q", bugs)
}

#[test]
fn abstract_methods_flags_and_a_hooks_name() {
    let source = "import abc, enum
class Tank(abc.ABC):
    @abc.abstractmethod
    def litres(self) -> int: ...
    def is_low(self) -> bool:
        return self.litres() < 20
class Day(enum.Flag):
    SAT = 1
    SUN = 2
def free(is_long: bool) -> Day:
    return Day.SAT | Day.SUN if is_long else Day(0)
def teardown_module(name: str) -> str:
    return name.strip()";
    let code = catch_in_python(source, &[("< 20", "<= 20"), ("Day.SAT | Day.SUN", "Day.SAT"), (".strip()", "")]);
    assert!(code.contains("== Day.SAT | Day.SUN"), "{code}");
}

#[test]
fn a_generator_is_sent_values() {
    let source = "def tally():\n    total = 0\n    while True:\n        step = yield total\n        total += step * 2";
    catch_in_python(source, &[("step * 2", "step * 3")]);
}

#[test]
fn models_are_built_within_their_limits() {
    let source = r#"from pydantic import BaseModel, Field
class Parcel(BaseModel):
    kind: str = Field(alias="class", pattern=r"^[A-C]\d{3}$")
    grams: int = Field(gt=500, le=900)
def postage(parcel: Parcel) -> int:
    return 7 if parcel.grams > 700 else 4"#;
    let code = catch_in_python(source, &[("> 700", "< 700"), ("grams: int", "weight: int")]);
    assert!(!code.contains("SimpleNamespace"), "{code}");
}

#[test]
fn frames_and_arrays_are_made_and_checked_by_value() {
    let source = "import numpy as np
import pandas as pd
def late(trains: pd.DataFrame) -> pd.DataFrame:
    return trains[trains['delay'] > trains['slack']]
def doubled(values: np.ndarray) -> np.ndarray:
    return values * 2";
    catch_in_python(source, &[("] > trains", "] < trains"), ("* 2", "* 3")]);
}

#[test]
fn bytes_are_no_letters_and_a_mode_is_a_result() {
    let source = "import os
def width(name: str) -> int:
    return len(name.encode())
def allow(path: str) -> None:
    os.chmod(path, 0o700)";
    catch_in_python(source, &[(".encode()", ""), ("0o700", "0o600")]);
}

#[test]
fn typescripts_abstract_classes_and_overloads_pass_its_checker() {
    let sample = Sample::of(
        r#"--- package.json
{"devDependencies": {"jest": "*"}, "jest": {"preset": "ts-jest"}}
--- tsconfig.json
{"compilerOptions": {"target": "ES2022", "module": "commonjs", "strict": true, "esModuleInterop": true, "skipLibCheck": true}}
--- m.ts
export abstract class Tax {
  protected abstract rate(): number;
  on(amount: number): number { return amount * this.rate(); }
}
export function pad(text: string): string;
export function pad(count: number, sign: string): string;
export function pad(first: string | number, sign?: string): string {
  return typeof first === "string" ? first.trim() + " " : first + sign!;
}
export function only<T extends never>(value: T): number { return value ? 1 : 2; }"#,
    )
    .with_node_modules();
    catch(&sample, "m.ts", "jest", &[("amount * this", "amount + this"), (".trim()", "")]);
}
