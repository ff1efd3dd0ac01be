//! `aqe code context SYMBOL`.

use serde_json::json;

use crate::common::{Sample, column};

#[test]
fn a_symbols_context_has_what_its_test_needs() {
    let sample = Sample::of(
        "--- shop/__init__.py
--- shop/rates.py\nimport requests\ndef fetch(code) -> dict:\n    return requests.get(code).json()
--- shop/cart.py
from dataclasses import dataclass
from shop import rates
@dataclass
class Cart:
    total: int
    def clear(self):
        spare = 1
def convert(
    cart: Cart, code='EUR'
) -> float:
    \"\"\"The total in another currency.\"\"\"
    answer = rates.fetch(code)
    return cart.total * answer.get('rate')
def show(cart): print(convert(cart,
    'USD'))
--- tests/conftest.py\nimport pytest\n@pytest.fixture\ndef cart(): pass
--- tests/test_cart.py\nfrom shop.cart import convert\ndef test_euro(cart):\n    assert convert(cart) == 2\ndef test_other(): pass",
    );
    let brief = &sample.json("code context convert")["symbol"];
    assert_eq!(brief["signature"], "def convert(\n    cart: Cart, code='EUR'\n) -> float:");
    assert_eq!(column(&brief["types"], "source"), ["@dataclass\nclass Cart:\n  total: int"]);
    assert_eq!(column(&brief["calls"], "source"), ["convert(cart,\n    'USD')", "convert(cart)"]);
    let mock = json!({
        "target": "shop/rates.py::fetch", "patch": "shop.cart.rates.fetch", "effects": ["network"],
        "call": "rates.fetch(code)", "returns": ["dict"], "reads": ["get"],
    });
    assert_eq!(brief["mocks"], json!([mock]));
    assert_eq!(brief["nearestTest"]["source"], "def test_euro(cart):\n    assert convert(cart) == 2");
    assert_eq!(column(&brief["fixtures"], "id"), ["tests/conftest.py::cart"]);
}

#[test]
fn an_injected_collaborator_is_to_be_mocked() {
    let sample = Sample::of(
        "--- repository.ts\nexport abstract class Repository { abstract find(id: string): Promise<User | null>; }
--- service.ts\nimport { Repository } from './repository';
export class Service {\n  constructor(private readonly users: Repository) {}\n  async name(id: string) { return (await this.users.find(id)).name; }\n}
--- service.test.ts\nimport { Service } from './service';\ndescribe('Service', () => {\n  it('names', () => new Service(users).name('1'));\n});",
    );
    let brief = &sample.json("code context Service.name")["symbol"];
    let mock = &brief["mocks"][0];
    assert_eq!(
        (&mock["patch"], &mock["returns"], &mock["reads"]),
        (&json!("this.users"), &json!(["Promise<User | null>"]), &json!(["name"]))
    );
    assert_eq!(brief["nearestTest"]["source"], "it('names', () => new Service(users).name('1'))");
}
