//! Methods that a language or a framework calls, although no code of the project spells the call.

const NAMES: &str = "constructor toString toJSON valueOf render componentDidMount componentDidUpdate componentDidCatch \
    componentWillUnmount shouldComponentUpdate getDerivedStateFromError getDerivedStateFromProps onModuleInit \
    onModuleDestroy onApplicationBootstrap onApplicationShutdown canActivate intercept transform catch use validate \
    handle add_arguments dispatch dispatch_request save delete clean ready authenticate to_python to_url to_representation \
    to_internal_value form_valid form_invalid get_queryset get_object get_context_data get_success_url get_form \
    get_form_class get_form_kwargs get_initial get_serializer_class get_permissions get_absolute_url has_permission \
    has_object_permission test_func model_post_init setUp tearDown setUpClass tearDownClass setUpTestData setup_method teardown_method";
const STARTS: [&str; 7] = ["clean_", "validate_", "perform_", "process_", "visit_", "do_", "on_"];

pub fn is_hook_name(name: &str) -> bool {
    (name.starts_with("__") && name.ends_with("__"))
        || STARTS.iter().any(|start| name.starts_with(start))
        || NAMES.split_whitespace().any(|known| known == name)
}

/// Whether a decorator is known to change what it decorates, and to hand it to nobody.
pub fn is_inert_decorator(name: &str) -> bool {
    const INERT: &str = "staticmethod classmethod property cached_property setter getter deleter abstractmethod overload \
        override final wraps cache lru_cache contextmanager asynccontextmanager dataclass total_ordering define frozen unique \
        atomic login_required require_POST require_GET require_http_methods csrf_exempt Injectable";
    INERT.split_whitespace().any(|known| known == name)
}
