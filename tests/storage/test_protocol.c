/* The parts of S3 and HTTP that need no server. Nothing here opens a connection. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "lib/storage/remote/libraries.h"
#include "lib/storage/remote/signature.h"
#include "lib/storage/remote/xml.h"
#include "lib/storage/url.h"
#include "pipeline/observe/verdict.h"
#include "tests/support/support.h"

static stki_failure failure;

static int load(void **state)
{
    (void)state;
    return stki_remote_load("nothing", &failure);
}

static const char *url_of(const stki_aws_profile *settings, const char *bucket, const char *key)
{
    static stki_line url;
    stki_line_clear(&url);
    stki_s3_url(settings, bucket, key, NULL, &url);
    return url.text;
}

static void test_the_names_of_endpoints(void **state)
{
    (void)state;
    const stki_aws_profile ireland = {.region = "eu-west-1"};
    assert_string_equal(url_of(&ireland, "data", "a b/c+d=~"),
                        "https://data.s3.eu-west-1.amazonaws.com/a%20b/c%2Bd%3D~");
    assert_string_equal(url_of(&ireland, "my.data", "a"),
                        "https://s3.eu-west-1.amazonaws.com/my.data/a");
    assert_string_equal(url_of(&(stki_aws_profile){.region = "cn-north-1"}, "data", "a"),
                        "https://data.s3.cn-north-1.amazonaws.com.cn/a");
    assert_string_equal(url_of(&(stki_aws_profile){.endpoint = "https://store.test/"}, "data", "a"),
                        "https://store.test/data/a");
}

static void test_the_signature_of_the_example_in_amazons_manual(void **state)
{
    (void)state;
    const stki_aws_profile settings = {
        .keys = {"AKIAIOSFODNN7EXAMPLE", .secret = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"},
        .region = "us-east-1"};
    static stki_target target;
    stki_line_add(&target.url, "https://examplebucket.s3.amazonaws.com/?max-keys=2&prefix=J");
    assert_true(stki_s3_sign(&settings, 1369353600, &target));
    assert_non_null(strstr(target.headers.text, "Signature=34b48302e7b5fa45bde8084f4b7868a86f0a534b"
                                                "c59db6670ed5711ef69dc6f7\n"));
}

static bool is_metadata(const char *text)
{
    struct sockaddr_in narrow = {.sin_family = AF_INET};
    struct sockaddr_in6 wide = {.sin6_family = AF_INET6};
    if (inet_pton(AF_INET, text, &narrow.sin_addr) == 1) {
        return stki_is_metadata_address((struct sockaddr *)&narrow);
    }
    assert_int_equal(inet_pton(AF_INET6, text, &wide.sin6_addr), 1);
    return stki_is_metadata_address((struct sockaddr *)&wide);
}

static void test_which_addresses_are_never_connected_to(void **state)
{
    (void)state;
    assert_true(is_metadata("169.254.169.254") && is_metadata("169.254.170.2"));
    assert_true(is_metadata("::ffff:169.254.169.254") && is_metadata("fd00:ec2::254"));
    assert_false(is_metadata("127.0.0.1") || is_metadata("169.253.0.1") || is_metadata("::1"));
}

static void test_secrets_are_taken_out_of_texts(void **state)
{
    (void)state;
    char text[] = "https://me:a@b@host/a@1.tar?key=b/c: no; \"http://host?key\" http:x?y is it?";
    stki_redact_urls(text);
    assert_string_equal(text, "https://host/a@1.tar: no; \"http://host\" http:x?y is it?");
}

static void test_concealed_secrets_go_only_to_their_own_host(void **state)
{
    (void)state;
    const char *plain = "https://host/a.tar";
    assert_ptr_equal(stk_conceal_url(plain), plain);
    const char *shown = stk_conceal_url("https://me:word@host/a.tar?key");
    assert_true(!strstr(shown, "word") && !strstr(shown, "key") &&
                stki_has_extension(shown, "tar"));
    assert_string_not_equal(stk_conceal_url("https://me:word@host/a.tar?other"), shown);
    stki_url url;
    assert_int_equal(stki_url_reveal(shown, &url, &failure), STK_OK);
    assert_string_equal(url.query.data, "?key");
    char moved[64];
    stpcpy(moved, shown);
    strchr(moved, '@')[1] = 'g';
    assert_int_equal(stki_url_reveal(moved, &url, &failure), STK_E_INVALID);
}

static void test_profiles_as_people_write_them(void **state)
{
    (void)state;
    const char *text = "# mine\n[work]\nregion = wrong\n[ profile  work ] ; note\n  REGION: a-1\n"
                       "  s3 =\n    region = wrong\n    endpoint_url = http://b\n"
                       "  credential_process = get --with a=b\n[default]\nregion = wrong";
    stki_aws_profile profile = {0};
    assert_int_equal(stki_aws_read_profile(text, strlen(text), true, "work", &profile, &failure),
                     STK_OK);
    assert_string_equal(profile.region, "a-1");
    assert_string_equal(profile.endpoint, "http://b");
    assert_string_equal(profile.process, "get --with a=b");
    text = "[work]\nsecret-with-no-name\n";
    assert_int_equal(stki_aws_read_profile(text, strlen(text), false, "work", &profile, &failure),
                     STK_E_INVALID);
    assert_true(strstr(failure.cause, "line 2") && !strstr(failure.cause, "secret"));
}

#define KEYS(more) "{\"Version\": 1, \"AccessKeyId\": \"a\", \"SecretAccessKey\": \"b\", " more "}"

static void test_the_output_of_a_process(void **state)
{
    (void)state;
    const char *const outputs[] = {KEYS("\"Expiration\": \"2013-05-24T00:00:00Z\""),
                                   KEYS("\"Expiration\": \"2013-05-24T02:00:00.25+02:00\"")};
    stki_aws_keys keys;
    for (size_t index = 0; index < COUNT(outputs); index++) {
        assert_int_equal(stki_aws_read_keys(outputs[index], &keys, &failure), STK_OK);
        assert_int_equal(keys.expiry, 1369353600);
    }
    assert_int_equal(stki_aws_read_keys(KEYS("\"Expiration\": \"soon\""), &keys, &failure),
                     STK_E_IO);
    assert_int_equal(stki_aws_read_keys(KEYS("\"SessionToken\": \"a\\nb: c\""), &keys, &failure),
                     STK_E_IO);
}

#define PAGE(content) "<ListBucketResult>" content "</ListBucketResult>"
#define KEY(key) "<Contents><Key>" key "</Key></Contents>"

static void test_pages_of_a_listing(void **state)
{
    (void)state;
    stki_page page;
    stki_listing listing = {0};
    const char *const refused[] = {PAGE(KEY("q/a")),
                                   PAGE(KEY("p/a/b")),
                                   PAGE("<IsTruncated>true</IsTruncated>"),
                                   "<Error/>",
                                   PAGE(KEY("p/%00") "<EncodingType>url</EncodingType>"),
                                   "<!DOCTYPE a []>" PAGE("")};
    for (size_t index = 0; index < COUNT(refused); index++) {
        assert_int_equal(stki_xml_read_page(refused[index], strlen(refused[index]), "p/", &page,
                                            &listing, &failure),
                         STK_E_DATA);
    }
    const char *const sound[] = {PAGE(KEY("p/") KEY("p/a b+&amp;")),
                                 PAGE(KEY("p/a+b%2B%26") "<EncodingType>url</EncodingType>")};
    for (size_t index = 0; index < COUNT(sound); index++) {
        assert_int_equal(
            stki_xml_read_page(sound[index], strlen(sound[index]), "p/", &page, &listing, &failure),
            STK_OK);
        REQUIRE(listing.count == index + 1);
        assert_string_equal(listing.entries[index].name, "a b+&");
    }
    stki_listing_free(&listing);
}

/* Workers either starve for reads that were made ahead, or wait in reads of their own. */
static void assert_verdict(stki_traffic traffic, const char *cause, const char *advice)
{
    const stk_stage_stats reading = {.name = "read", .busy_seconds = 9};
    stki_evidence evidence = {&reading,   .busy_seconds = 10,       .utilisation = 1,
                              .stall = 1, .has_auto_threads = true, .rate = 100,
                              .cores = 1, .consumer_rate = 1e6,     .traffic = traffic};
    for (int is_ahead = 0; is_ahead < 2; is_ahead++) {
        stk_stats stats = {.samples = 1000, .batches = 10, .seconds = 10, .loader_rate = 100};
        evidence.starved_share = is_ahead ? 0.9 : 0;
        stats.blocked_share = is_ahead ? 0 : 0.9;
        stki_arena arena = {0};
        assert_true(stki_judge(&stats, &evidence, &arena));
        assert_non_null(strstr(stats.verdict, cause));
        assert_non_null(strstr(stats.advice, advice));
        stki_arena_free(&arena);
    }
}

static void test_the_verdict_on_the_network(void **state)
{
    (void)state;
    stki_traffic traffic = {100, .bytes = 50000000, .answers = 90, .latency_ns = 9000000000};
    assert_verdict(traffic, "latency holds it back: an answer starts after 100 ms", "nearer");
    traffic.receiving_ns = 2 * traffic.latency_ns;
    assert_verdict(traffic, "bandwidth holds it back, at 5 MB/s", "faster link");
    traffic.throttled = 10;
    assert_verdict(traffic, "throttling: it turned away 10%", "prefixes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_names_of_endpoints),
        cmocka_unit_test(test_the_signature_of_the_example_in_amazons_manual),
        cmocka_unit_test(test_which_addresses_are_never_connected_to),
        cmocka_unit_test(test_secrets_are_taken_out_of_texts),
        cmocka_unit_test(test_concealed_secrets_go_only_to_their_own_host),
        cmocka_unit_test(test_profiles_as_people_write_them),
        cmocka_unit_test(test_the_output_of_a_process),
        cmocka_unit_test(test_pages_of_a_listing),
        cmocka_unit_test(test_the_verdict_on_the_network),
    };
    return cmocka_run_group_tests(tests, load, NULL);
}
