//! Routes, and the requests that lead to their handlers.

use std::collections::BTreeSet;

use crate::common::{Ran, Sample, column};
use crate::references::ties;

const DJANGO: &str = r#"--- project/__init__.py
--- project/urls.py
from django.urls import include, path, re_path
from shop import views
extra = [path("ping/", views.ping)]
urlpatterns = [path("shop/", include("shop.urls")), re_path(r"^v(?P<n>\d+)/", include(extra))]
urlpatterns = [path("", include(urlpatterns))]
urlpatterns += [path("old/", views.old)]
--- shop/__init__.py
--- shop/urls.py
from django.urls import path
from django.views.decorators.cache import never_cache
from . import views
app_name = "shop"
urlpatterns = [
    path("items/<int:pk>/", never_cache(views.item), name="item"),
    path("items/new/", views.NewItem.as_view()),
]
--- shop/views.py
from django.shortcuts import redirect
from django.views import View
def ping(request): pass
def old(request): return redirect("shop:item", 1)
def price(pk): pass
def item(request, pk): price(pk)
class NewItem(View):
    def get(self, request): pass
    def post(self, request): pass
--- shop/tests/test_item.py
from django.test import TestCase
class Tests(TestCase):
    def setUp(self): self.url = f"/shop/items/{self.item.pk}/"
    def test_item(self): self.client.get(self.url + "?full=1")
--- shop/tests/test_new.py
def test_new(client): client.post("/shop/items/new/")
--- shop/tests/test_old.py
def test_old(client): client.get("/old/")
--- shop/tests/test_followed.py
def test_followed(client): client.get("/old/", follow=True)
--- shop/tests/test_named.py
from django.urls import reverse
def test_named(client): client.get(reverse("shop:item", args=[1]))"#;

/// Each route as `METHODS route name`.
#[track_caller]
fn routes(sample: &Sample) -> Vec<String> {
    let row = |route: &serde_json::Value| {
        let name = route["id"].as_str().unwrap().rsplit("::").next().unwrap();
        format!("{} {} {name}", column(&route["methods"], "").join(","), route["route"].as_str().unwrap())
    };
    sample.json("code routes")["results"].as_array().unwrap().iter().map(row).collect()
}

/// Compares paths and handlers with those that a program prints from the running framework.
#[track_caller]
fn agrees_with_the_framework(sample: &Sample, program: &str) {
    sample.write("table.txt", program);
    let printed =
        Ran::from(sample.command(sample.tools.join("venv/bin/python"), "table.txt").output().unwrap()).ok().stdout;
    let listed: BTreeSet<String> = routes(sample).iter().map(|row| row.split_once(' ').unwrap().1.into()).collect();
    assert!(listed.len() > 3);
    assert_eq!(listed, printed.lines().map(String::from).collect());
}

#[test]
fn django_routes_are_those_of_its_resolver() {
    let program = "import inspect
from django.conf import settings
settings.configure(ROOT_URLCONF='project.urls')
from django.urls import get_resolver
def show(patterns, start):
    for pattern in patterns:
        route = start + str(pattern.pattern).lstrip('^')
        if hasattr(pattern, 'url_patterns'): show(pattern.url_patterns, route)
        else: print(route, getattr(pattern.callback, 'view_class', pattern.callback).__name__)
show(get_resolver().url_patterns, '/')";
    agrees_with_the_framework(&Sample::of(DJANGO), program);
}

#[test]
fn a_tests_url_leads_to_the_view_for_callers_impact_and_gaps() {
    let sample = Sample::of(DJANGO);
    let tests = |changed: &str| {
        column(&sample.json(&format!("code impact {changed}"))["tests"], "").join(" ").replace("shop/tests/", "")
    };
    assert_eq!(tests("price"), "test_followed.py test_item.py test_named.py");
    assert_eq!(tests("NewItem.post"), "test_new.py");
    assert_eq!(tests("NewItem.get"), "");
    assert_eq!(tests("shop/views.py").split(' ').count(), 5);
    assert_eq!(ties(&sample, "callers item --no-tests"), ["shop/urls.py reference", "shop/views.py::old request"]);
    assert_eq!(ties(&sample, "callees test_old"), ["shop/views.py::old request"]);
    assert_eq!(
        column(&sample.json("test gaps")["results"], "id"),
        ["shop/views.py::ping", "shop/views.py::NewItem.get"]
    );
}

#[test]
fn rest_frameworks_routers_make_several_routes_of_a_viewset() {
    let files = "--- urls.py
from django.urls import include, path
from rest_framework import routers, viewsets
from rest_framework.decorators import action
class Users(viewsets.ReadOnlyModelViewSet):
    queryset = User.objects.all()
    lookup_field = 'name'
    @action(detail=True, methods=['post'])
    def set_password(self, request, name): pass
router = routers.SimpleRouter()
router.register('users', Users)
urlpatterns = [path('api/', include(router.urls))]
--- test_users.py\nfrom django.urls import reverse\ndef test_it(client): client.post(reverse('user-set-password', args=['a']))";
    let sample = Sample::of(files);
    let expected = [
        "GET /api/users/$ Users",
        "GET /api/users/(?P<name>[^/.]+)/$ Users",
        "POST /api/users/(?P<name>[^/.]+)/set_password/$ Users",
    ];
    assert_eq!(routes(&sample), expected);
    assert_eq!(ties(&sample, "callers set_password"), ["test_users.py::test_it request"]);
}

#[test]
fn including_a_module_takes_its_patterns_and_not_a_router_beside_them() {
    for router in ["router", "a_router", "shop_api", "routes"] {
        let sample = Sample::of(&format!(
            "--- urls.py\nfrom django.urls import include, path\nurlpatterns = [path('v1/', include('api.urls'))]
--- api/urls.py
from django.urls import include, path
from rest_framework import routers, viewsets
class Users(viewsets.ViewSet):
    def list(self, request): pass
{router} = routers.SimpleRouter()
{router}.register('users', Users, basename='user')
urlpatterns = [path('api/', include({router}.urls))]"
        ));
        assert_eq!(routes(&sample), ["GET /v1/api/users/$ Users"], "{router}");
    }
}

#[test]
fn flask_routes_are_those_of_its_url_map() {
    let files = "--- config.py\nSHOP_PREFIX = '/shop'
--- views.py
from flask import Blueprint
from flask.views import MethodView
shop = Blueprint('shop', __name__, url_prefix='/unused')
cart = Blueprint('cart', __name__, url_prefix='/cart')
@shop.route('/')
@shop.get('/items/<int:id>')
def items(id=0): pass
class Cart(MethodView):
    def get(self): pass
def add_view(blueprint, rules, view):
    for rule in rules:
        blueprint.add_url_rule(rule, view_func=view)
add_view(cart, ['', '/mine'], Cart.as_view('cart'))
shop.register_blueprint(cart)
--- app.py
from flask import Flask
import views
def create_app():
    app = Flask(__name__, static_folder=None)
    app.config.from_object('config')
    app.register_blueprint(views.shop, url_prefix=app.config['SHOP_PREFIX'])
    return app";
    let program = "from app import create_app
app = create_app()
for rule in app.url_map.iter_rules():
    view = app.view_functions[rule.endpoint]
    print(rule.rule, getattr(view, 'view_class', view).__name__)";
    agrees_with_the_framework(&Sample::of(files), program);
}

#[test]
fn fastapi_prefixes_add_up() {
    let files = "--- items.py
from fastapi import APIRouter
router = APIRouter(prefix='/items')
@router.get('/{id}')
def read(id): pass
@router.delete('/{id}')
def remove(id): pass
--- main.py
from fastapi import FastAPI
import items
class Settings:
    API: str = '/api/v1'
settings = Settings()
app = FastAPI()
app.include_router(items.router, prefix=settings.API)
--- test_items.py\nfrom main import settings\ndef test_remove(client, item): client.delete(f'{settings.API}/items/{item.id}')";
    let sample = Sample::of(files);
    assert_eq!(routes(&sample), ["DELETE /api/v1/items/{id} remove", "GET /api/v1/items/{id} read"]);
    assert_eq!(ties(&sample, "callers remove"), ["test_items.py::test_remove request"]);
    assert!(ties(&sample, "callers read").is_empty());
}

#[test]
fn express_routers_are_followed_through_loops_chains_and_helpers() {
    let files = "--- users.js
const router = require('express').Router();
const wrap = (handler) => handler;
const show = wrap(async () => {});
function remove() {}
router.route('/:id').get(wrap, show).delete(wrap(remove));
module.exports = router;
--- teams.js\nconst { Router } = require('express');\nmodule.exports = Router().post('/', function create() {});
--- health.js\nmodule.exports = (app) => { app.get('/health', () => {}); app.get('env'); };
--- app.js
const express = require('express');
const app = express();
const api = express.Router();
[{ path: '/users', router: require('./users') }, { path: '/teams', router: require('./teams') }].forEach((each) => api.use(each.path, each.router));
require('./health')(api);
app.use('/v1', express.json(), api);
--- users.test.js\nit('removes', () => request(app).delete(`/v1/users/${id}`));";
    let sample = Sample::of(files);
    assert_eq!(
        routes(&sample),
        ["GET /v1/health default", "POST /v1/teams default", "DELETE /v1/users/:id remove", "GET /v1/users/:id show"]
    );
    assert_eq!(column(&sample.json("code impact remove")["tests"], ""), ["users.test.js"]);
    assert!(column(&sample.json("code impact show")["tests"], "").is_empty());
}

#[test]
fn nest_routes_have_the_prefix_the_version_and_their_modules_path() {
    let files = "--- cats.ts
import { Controller, Get, Module, Post, Version } from '@nestjs/common';
class Crud { @Get(':id') one() {} }
@Controller({ path: 'cats', version: '1' })
export class Cats extends Crud {
  @Version('2') @Post() create() {}
}
@Module({ controllers: [Cats] })
export class CatsModule {}
@Controller()
export class Health { @Get('health') check() {} }
--- main.ts
import { VersioningType } from '@nestjs/common';\nimport { RouterModule } from '@nestjs/core';\nimport { CatsModule } from './cats';
RouterModule.register([{ path: 'zoo', module: CatsModule }]);
app.setGlobalPrefix(process.env.PREFIX ?? 'api', { exclude: ['health'] });
app.enableVersioning({ type: VersioningType.URI });";
    let sample = Sample::of(files);
    sample.add("--- test/cats.e2e-spec.ts\nit('finds', () => request(server).get('/zoo/cats/1'));");
    assert_eq!(ties(&sample, "callers one"), ["test/cats.e2e-spec.ts request"]);
    assert_eq!(
        routes(&sample),
        ["GET /api/v1/zoo/cats/:id Crud.one", "POST /api/v2/zoo/cats Cats.create", "GET /health Health.check"]
    );
}

#[test]
fn a_test_that_adds_to_the_patterns_takes_nothing_from_them() {
    let sample = Sample::of(DJANGO);
    let before = routes(&sample);
    sample.add("--- shop/tests/urls.py\nfrom project.urls import urlpatterns as base, path\nurlpatterns = base + [path('more/', print)]");
    assert_eq!(routes(&sample), before);
}

#[test]
fn routes_without_end_are_refused() {
    let doubled: String =
        (0..40).map(|at| format!("p{} = [path('a/', include(p{at})), path('b/', include(p{at}))]\n", at + 1)).collect();
    let sample =
        Sample::of(&format!("--- urls.py\nfrom django.urls import include, path\np0 = []\n{doubled}urlpatterns = p40"));
    sample.aqe("code routes").exits(2, "urls.py makes more than 200,000 routes");
}

#[test]
fn express_takes_enums_lists_of_handlers_and_routers_without_a_name() {
    let files = "--- app.ts
import express, { Router } from 'express';
enum Paths { Books = '/books' }
const create = [validate, async () => {}];
const books = () => Router().post(Paths.Books, create);
const app = express();
app.use('/v1', books());";
    assert_eq!(routes(&Sample::of(files)), ["POST /v1/books create"]);
}
