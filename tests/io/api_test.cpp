#include <gtest/gtest.h>

#include <cstddef>

#include "io/hdf5_api.h"
#include "io/zip_api.h"
#include "support/abi.h"

#if __has_include(<hdf5/serial/hdf5.h>)
#include <hdf5/serial/hdf5.h>
#elif __has_include(<hdf5.h>)
#include <hdf5.h>
#endif
#if __has_include(<zip.h>)
#include <zip.h>
#endif

#define CHECK_FUNCTION(Result, name, ...) EXPECT_SAME_SIGNATURE(name, Result, __VA_ARGS__)
#define CHECK_CONSTANT(name, theirs, value) EXPECT_EQ(name, theirs) << #theirs;
#define CHECK_FIELD(Ours, ours, Theirs, theirs)              \
  EXPECT_EQ(offsetof(Ours, ours), offsetof(Theirs, theirs)); \
  EXPECT_EQ(sizeof(Ours::ours), sizeof(Theirs::theirs))

namespace {

TEST(Hdf5Declarations, MatchItsHeaders) {
#ifdef H5_VERS_MAJOR
  using namespace tindra::io::hdf5;
  TINDRA_HDF5_CONSTANTS(CHECK_CONSTANT)
  TINDRA_HDF5_FUNCTIONS(CHECK_FUNCTION)
  EXPECT_EQ(tindra::testing::signature(decltype(&::H5Literate){}),
            tindra::testing::signature(decltype(Api::H5Literate){}));
  CHECK_FIELD(LinkInfo, type, H5L_info_t, type);
  EXPECT_EQ(offsetof(LinkInfo, address), offsetof(H5L_info_t, u));
  CHECK_FIELD(ErrorInfo, description, H5E_error2_t, desc);
  CHECK_FIELD(ImageCallbacks, data, H5FD_file_image_callbacks_t, udata);
  EXPECT_EQ(sizeof(ImageCallbacks), sizeof(H5FD_file_image_callbacks_t));
#else
  GTEST_SKIP() << "the HDF5 headers are not installed";
#endif
}

TEST(LibzipDeclarations, MatchItsHeader) {
#ifdef ZIP_TRUNCATE
  using namespace tindra::io::libzip;
  TINDRA_ZIP_CONSTANTS(CHECK_CONSTANT)
  TINDRA_ZIP_FUNCTIONS(CHECK_FUNCTION)
  CHECK_FIELD(Stat, name, zip_stat_t, name);
  CHECK_FIELD(Stat, index, zip_stat_t, index);
  CHECK_FIELD(Stat, size, zip_stat_t, size);
  CHECK_FIELD(Stat, comp_size, zip_stat_t, comp_size);
  CHECK_FIELD(Stat, comp_method, zip_stat_t, comp_method);
  CHECK_FIELD(Stat, encryption_method, zip_stat_t, encryption_method);
  EXPECT_EQ(sizeof(Stat), sizeof(zip_stat_t));
#else
  GTEST_SKIP() << "libzip's header is not installed";
#endif
}

}  // namespace
