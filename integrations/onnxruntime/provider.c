/* What the runtime loads: a factory, and the provider that it makes for each session. */
#include "provider.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

const OrtApi *ort;

/** Its providers are called what the library was registered as. */
typedef struct factory {
    OrtEpFactory base;
    bool takes_one_graph;
    char name[];
} factory;

typedef struct settings {
    OrtKeyValuePairs *entries;
    const char *provider_name;
} settings;

static const char *find_option(const settings *s, const char *name) {
    char key[256];
    (void)snprintf(key, sizeof key, "ep.%s.%s", s->provider_name, name);
    for (char *letter = key; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return ort->GetKeyValue(s->entries, key);
}

static OrtStatus *read_number(const settings *s, const char *key, long long least, long long most,
                              long long *number) {
    const char *text = find_option(s, key);
    if (!text)
        return nullptr;
    char *end, message[160];
    errno = 0;
    *number = strtoll(text, &end, 10);
    if (end > text && !*end && !errno && *number >= least && *number <= most)
        return nullptr;
    (void)snprintf(message, sizeof message, "%s is \"%.20s\"; must be from %lld to %lld", key, text,
                   least, most);
    return ort->CreateStatus(ORT_INVALID_ARGUMENT, message);
}

static OrtStatus *read_options(const settings *s, provider *p) {
    /* The runtime does not tell its thread count. Too many workers cost little but workspace. */
    long long workers = sysconf(_SC_NPROCESSORS_ONLN), bytes = 0;
    TRY(read_number(s, "workers", 1, 4096, &workers));
    TRY(read_number(s, "max_packed_bytes", 0, PTRDIFF_MAX, &bytes));
    p->workers = (int)workers;
    p->options.most_packed_bytes = (size_t)bytes;
    const char *precision = find_option(s, "precision");
    if (precision && strcasecmp(precision, "reduced") == 0)
        p->options.precision = CVP_REDUCED_PRECISION;
    else if (precision && strcasecmp(precision, "full") != 0)
        return ort->CreateStatus(ORT_INVALID_ARGUMENT, "precision must be \"full\" or \"reduced\"");
    return nullptr;
}

static const char *ORT_API_CALL provider_name(const OrtEp *ep) {
    return ((const provider *)ep)->name;
}

static OrtStatus *ORT_API_CALL get_capability(OrtEp *ep, const OrtGraph *graph,
                                              OrtEpGraphSupportInfo *claims) {
    return claim_nodes((provider *)ep, graph, claims);
}

static void ORT_API_CALL release_kernels(OrtEp *, OrtNodeComputeInfo **kernels, size_t count) {
    for (size_t i = 0; i < count; i++) {
        release_kernel(kernels[i]);
        kernels[i] = nullptr;
    }
}

static OrtStatus *ORT_API_CALL compile(OrtEp *ep, const OrtGraph **parts, const OrtNode **fused,
                                       size_t count, OrtNodeComputeInfo **kernels, OrtNode **) {
    ((provider *)ep)->has_compiled = true;
    for (size_t i = 0; i < count; i++) {
        OrtStatus *status = compile_kernel((provider *)ep, parts[i], fused[i], &kernels[i]);
        if (status) {
            release_kernels(ep, kernels, i);
            return status;
        }
    }
    return nullptr;
}

static OrtStatus *ORT_API_CALL create_provider(OrtEpFactory *base, const OrtHardwareDevice *const *,
                                               const OrtKeyValuePairs *const *, size_t,
                                               const OrtSessionOptions *options,
                                               const OrtLogger *logger, OrtEp **ep) {
    provider draft = {{.ort_version_supported = ORT_API_VERSION,
                       .GetName = provider_name,
                       .GetCapability = get_capability,
                       .Compile = compile,
                       .ReleaseNodeComputeInfos = release_kernels},
                      .name = ((factory *)base)->name,
                      .logger = logger,
                      .takes_one_graph = ((factory *)base)->takes_one_graph};
    settings s = {.provider_name = draft.name};
    TRY(ort->GetSessionOptionsConfigEntries(options, &s.entries));
    OrtStatus *status = read_options(&s, &draft);
    ort->ReleaseKeyValuePairs(s.entries);
    TRY(status);
    provider *p = malloc(sizeof *p);
    if (!p)
        return out_of_memory();
    *p = draft;
    *ep = &p->base;
    return nullptr;
}

static void ORT_API_CALL release_provider(OrtEpFactory *, OrtEp *ep) {
    cvp_heap_free(&((provider *)ep)->heap);
    free(ep);
}

static OrtStatus *ORT_API_CALL find_cpu(OrtEpFactory *base, const OrtHardwareDevice *const *devices,
                                        size_t count, OrtEpDevice **found, size_t room,
                                        size_t *found_count) {
    *found_count = 0;
    for (size_t i = 0; i < count && room && !*found_count; i++)
        if (ort->HardwareDevice_Type(devices[i]) == OrtHardwareDeviceType_CPU)
            TRY(ort->GetEpApi()->CreateEpDevice(base, devices[i], nullptr, nullptr,
                                                &found[(*found_count)++]));
    return nullptr;
}

static const char *ORT_API_CALL factory_name(const OrtEpFactory *base) {
    return ((const factory *)base)->name;
}
static const char *ORT_API_CALL vendor(const OrtEpFactory *) { return "convpool"; }
static uint32_t ORT_API_CALL vendor_id(const OrtEpFactory *) { return 0; }
static const char *ORT_API_CALL version(const OrtEpFactory *) { return VERSION; }
static bool ORT_API_CALL has_streams(const OrtEpFactory *) { return false; }

/** Tensors stay in the runtime's own memory. */
static OrtStatus *ORT_API_CALL no_transfer(OrtEpFactory *, OrtDataTransferImpl **transfer) {
    *transfer = nullptr;
    return nullptr;
}

CVP_API OrtStatus *CreateEpFactories(const char *registered_name, const OrtApiBase *runtime,
                                     const OrtLogger *logger, OrtEpFactory **factories, size_t room,
                                     size_t *count);
CVP_API OrtStatus *ReleaseEpFactory(OrtEpFactory *base);

OrtStatus *CreateEpFactories(const char *registered_name, const OrtApiBase *runtime,
                             const OrtLogger *, OrtEpFactory **factories, size_t room,
                             size_t *count) {
    ort = runtime->GetApi(ORT_API_VERSION);
    if (!ort || room == 0)
        return runtime->GetApi(1)->CreateStatus(ORT_FAIL,
                                                "convpool was built for a newer ONNX Runtime");
    const size_t name_bytes = strlen(registered_name) + 1;
    factory *f = malloc(sizeof *f + name_bytes);
    if (!f)
        return out_of_memory();
    f->base = (OrtEpFactory){.ort_version_supported = ORT_API_VERSION,
                             .GetName = factory_name,
                             .GetVendor = vendor,
                             .GetSupportedDevices = find_cpu,
                             .CreateEp = create_provider,
                             .ReleaseEp = release_provider,
                             .GetVendorId = vendor_id,
                             .GetVersion = version,
                             .CreateDataTransfer = no_transfer,
                             .IsStreamAware = has_streams};
    f->takes_one_graph = strncmp(runtime->GetVersionString(), "1.24.", 5) == 0;
    memcpy(f->name, registered_name, name_bytes);
    factories[0] = &f->base;
    *count = 1;
    return nullptr;
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *base) {
    free(base);
    return nullptr;
}
