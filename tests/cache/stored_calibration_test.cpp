#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "cache/sha256.hpp"
#include "dynreduce/error.hpp"
#include "tests/cache/fixture.hpp"
#include "tooling/calibration.hpp"

namespace dynreduce::test {
namespace {

class StoredCalibration : public CacheTest {
 protected:
  StoredCalibration() {
    set_variable("DYNREDUCE_CALIBRATION", std::nullopt);
    own.plain.launch_us = 7;
    own.transforms.columns.when_long.back() = -0.25;
    CalibrationWriter(device).store(own);
  }

  [[nodiscard]] std::string file_text() const {
    return (std::ostringstream() << std::ifstream(calibration_path(device)).rdbuf()).str();
  }

  void expect_ignored(const std::string& text, const std::string& reason) {
    std::ofstream(calibration_path(device)) << text;
    warnings.clear();
    EXPECT_FALSE(stored_calibration(device));
    expect_one_warning(reason);
    expect_one_warning(calibration_path(device));
  }

  /// A file with the right checksum, as another release might write it.
  [[nodiscard]] std::string file_with(const std::string& constants) const {
    const std::string text = file_text();
    return text.substr(0, text.find("below: ") + 7) +
           cache::Sha256().add(std::as_bytes(std::span(constants))).hex() + "\n" + constants;
  }

  DeviceInfo device = describe_target("gfx942");
  Calibration own = device.calibration;
};

TEST_F(StoredCalibration, IsReadBackForItsKindOfDeviceAlone) {
  EXPECT_EQ(text_of(stored_calibration(device).value()), text_of(own));
  DeviceInfo half = device;
  half.processors /= 2;
  EXPECT_FALSE(stored_calibration(half));
  EXPECT_FALSE(stored_calibration(describe_target("sm_90")));
  EXPECT_TRUE(warnings.empty());
}

TEST_F(StoredCalibration, ADevicesNameCannotLeadOutOfTheFolder) {
  device.name = "../a/b\n";
  EXPECT_EQ(std::filesystem::path(calibration_path(device)).parent_path(),
            std::filesystem::path(user).parent_path());
}

TEST_F(StoredCalibration, ADamagedOneIsIgnoredWithAWarning) {
  const std::string text = file_text();
  std::string edited = text;
  edited[edited.find("launch_us 7") + 10] = '8';
  for (const std::string& damaged :
       {edited, text.substr(0, text.size() / 2), std::string(), std::string(5000, '\0')})
    expect_ignored(damaged, "damaged");
  expect_ignored(std::string(2'000'000, 'x'), "2000000 bytes");
}

TEST_F(StoredCalibration, AnotherDevicesIsIgnoredWithAWarning) {
  std::string text = file_text();
  text.replace(text.find("gfx942"), 6, "gfx90a");
  expect_ignored(text, "another device");
}

TEST_F(StoredCalibration, AnotherReleasesIsIgnoredWithAWarning) {
  const std::string constants = text_of(own);
  const std::string rest = constants.substr(constants.find('\n') + 1);
  const std::vector<std::pair<std::string, std::string>> files{
      {file_with(rest), "in the place of plain.launch_us"},
      {file_with(constants + "newer 1\n"), "the unknown line 'newer 1'"},
      {file_with("plain.launch_us 1 2\n" + rest), "more than 1 number"},
      {file_with("plain.launch_us -1\n" + rest), "from 1e-09 to 1e+09"},
      {file_with("plain.launch_us nan\n" + rest), "from 1e-09 to 1e+09"}};
  for (const auto& [text, reason] : files) expect_ignored(text, reason);
}

TEST_F(StoredCalibration, APipeInItsPlaceIsNotWaitedFor) {
  std::filesystem::remove(calibration_path(device));
  ASSERT_EQ(mkfifo(calibration_path(device).c_str(), 0600), 0);
  EXPECT_FALSE(stored_calibration(device));
  expect_one_warning("is ignored");
}

TEST_F(StoredCalibration, TheEnvironmentMovesItOrTurnsItOff) {
  const std::string elsewhere = std::filesystem::path(user).parent_path() / "new" / "folder";
  set_variable("DYNREDUCE_CALIBRATION", elsewhere);
  EXPECT_FALSE(stored_calibration(device));
  CalibrationWriter(device).store(own);
  EXPECT_TRUE(calibration_path(device).starts_with(elsewhere));
  EXPECT_TRUE(stored_calibration(device));

  for (const std::string& place :
       {std::string("off"), calibration_path(device) + "/under-a-file"}) {
    set_variable("DYNREDUCE_CALIBRATION", place);
    EXPECT_FALSE(stored_calibration(device));
    EXPECT_THROW(CalibrationWriter{device}, Error);
  }
  EXPECT_TRUE(warnings.empty());
}

TEST(BuiltInCalibration, FollowsTheBandwidthOfAProcessor) {
  DeviceInfo device = describe_target("sm_90");
  const std::string of_h100 = text_of(device.calibration);
  device.gigabytes_per_second = 4800;
  EXPECT_NE(text_of(built_in_calibration(device)), of_h100);
  device.processors *= 2;
  EXPECT_EQ(text_of(built_in_calibration(device)), of_h100);
}

TEST(CalibrationText, NamesEveryConstantOnce) {
  Calibration calibration{};
  std::set<std::string> names;
  std::set<const double*> places;
  for (const Constant& constant : constants_of(calibration)) {
    EXPECT_TRUE(names.insert(constant.name).second) << constant.name;
    for (const double& value : constant.values) places.insert(&value);
  }
  EXPECT_EQ(places.size() * sizeof(double), sizeof calibration);
}

}  // namespace
}  // namespace dynreduce::test
