"""Names that generated code already uses, and that are therefore unavailable for types."""

import keyword

_PYTHON_NAMES = """
    Annotated Any AnyUrl ApiAttributeError ApiClient ApiException ApiKeyError ApiResponse ApiTypeError ApiValueError
    AuthenticatedClient AwareDatetime BaseModel BinaryIO Callable ClassVar Client ConfigDict Configuration Decimal Dict
    Enum Exception Field File Generator HTTPStatus KeyError List Literal Mapping OpenApiException Optional Response
    RootModel Self Set StrEnum StrictBool StrictBytes StrictFloat StrictInt StrictStr T TextIO Tuple TypeError TypeVar
    Union Unset UUID ValidationError ValueError bool bytes cast cls d date datetime float int json models object pprint
    property re str type types
"""
_TYPESCRIPT_NAMES = """
    Array BaseAPI Blob BlobApiResponse Boolean ConfigurationParameters Consume Date DefaultConfig Error ErrorContext
    FetchAPI FetchError FetchParams HTTPBody HTTPHeaders HTTPMethod HTTPQuery HTTPRequestInit Index InitOverrideFunction
    JSONApiResponse Map Middleware Number Omit Partial Promise Record RequestContext RequestInit RequestOpts
    RequiredError ResponseContext ResponseError ResponseTransformer Runtime String TextApiResponse VoidApiResponse
"""
_GO_NAMES = """
    APIKey BasicAuth CacheExpires ContextAccessToken ContextOperationServerIndices ContextOperationServerVariables
    ContextServerIndex ContextServerVariables GenericOpenAPIError IsNil JsonCheck MappedNullable NewAPIClient
    NewAPIResponse NewConfiguration NullableBool NullableFloat32 NullableFloat64 NullableInt NullableInt32 NullableInt64
    NullableString NullableTime ServerConfiguration ServerConfigurations ServerVariable XmlCheck
"""
RESERVED_TYPE_NAMES = frozenset(
    (*_PYTHON_NAMES.split(), *_TYPESCRIPT_NAMES.split(), *_GO_NAMES.split(), *keyword.kwlist)
)

TYPE_PREFIXES = ("new", "nullable")
"""The prefixes of the constructor and the nullable wrapper in generated Go."""
KIND_SUFFIXES = ("kind", "kindenum", "apiversion", "apiversionenum")
"""The suffixes of the classes generated for the `kind` and `apiVersion` literals."""
OPERATION_SUFFIXES = ("raw", "execute")
"""The suffixes of the second method per operation in typescript-fetch and Go."""
TAG_SUFFIXES = ("Api", "APIService")
"""The suffixes of the class that contains a tag's operations."""
