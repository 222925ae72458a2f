#include "graft/examples/drawing.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

namespace examples {
namespace {

using graft::HostTensorND;
using Colour = std::array<float, 3>;

class Canvas {
 public:
  Canvas(int64_t height, int64_t width)
      : height_(height), width_(width), picture_(HostTensorND::full({1, 3, height, width}, 1)) {}

  const HostTensorND& picture() const { return picture_; }

  void paint(int64_t y, int64_t x, const Colour& colour, float opacity = 1) {
    if (y >= height_ || x >= width_) return;
    for (int c = 0; c < 3; ++c) {
      float& sample = picture_.ptr<float>()[(c * height_ + y) * width_ + x];
      sample += (colour[c] - sample) * opacity;
    }
  }

  void fill(int64_t top, int64_t left, int64_t height, int64_t width, const Colour& colour) {
    for (int64_t i = 0; i < height * width; ++i) paint(top + i / width, left + i % width, colour);
  }

  void paste(int64_t top, int64_t left, const HostTensorND& other) {
    const int64_t width = other.shape(3);
    const int64_t plane = other.shape(2) * width;
    const auto* samples = other.ptr<float>();
    for (int64_t i = 0; i < plane; ++i) {
      paint(top + i / width, left + i % width,
            {samples[i], samples[plane + i], samples[2 * plane + i]});
    }
  }

 private:
  int64_t height_;
  int64_t width_;
  HostTensorND picture_;
};

// How far a point lies outside a shape that is centred on the origin; negative inside it.
double distance(int kind, double size, double u, double v) {
  switch (kind % 4) {
    case 0:
      return std::hypot(u, v) - size;
    case 1:
      return std::max(std::abs(u) - size, std::abs(v) - 0.6 * size);
    case 2:
      return std::abs(std::hypot(u, v) - size) - 2;
    default:
      return std::max(std::abs(u) - 2 * size, std::abs(v) - 1.5);
  }
}

// Rows of five pixels, each a digit in base 32. Seven reach the baseline.
const std::map<char, std::string_view> glyphs = {
    {'0', "ehjlphe"}, {'1', "4c4444e"}, {'2', "eh1248v"},   {'3', "u11e11u"}, {'4', "26aiv22"},
    {'5', "vgu11he"}, {'6', "68guhhe"}, {'7', "v124888"},   {'8', "ehhehhe"}, {'9', "ehhf12c"},
    {'.', "00000cc"}, {'B', "uhhuhhu"}, {'a', "00e1fhf"},   {'b', "gguhhhu"}, {'c', "00fgggf"},
    {'d', "11fhhhf"}, {'f', "698s888"}, {'g', "00fhhhf1e"}, {'i', "40c444e"}, {'l', "c44444e"},
    {'n', "00uhhhh"}, {'o', "00ehhhe"}, {'r', "00mpggg"},   {'t', "88s8896"}, {'u', "00hhhhf"},
};
constexpr int64_t dot = 2;
constexpr int64_t letter_width = 6 * dot;

void write(Canvas& canvas, int64_t top, int64_t left, std::string_view text) {
  for (const char letter : text) {
    const auto glyph = glyphs.find(letter);
    for (int row = 0; glyph != glyphs.end() && row < std::ssize(glyph->second); ++row) {
      const int bits = std::stoi(std::string(1, glyph->second[row]), nullptr, 32);
      for (int column = 0; column < 5; ++column) {
        if ((bits & (16 >> column)) == 0) continue;
        canvas.fill(top + row * dot, left + column * dot, dot, dot, {0, 0, 0});
      }
    }
    left += letter_width;
  }
}

}  // namespace

HostTensorND draw_shapes(int64_t side) {
  Canvas canvas(side, side);
  graft::Random random(1);
  for (int kind = 0; kind < 160; ++kind) {
    const double centre_x = random.uniform() * static_cast<double>(side);
    const double centre_y = random.uniform() * static_cast<double>(side);
    const double size = random.uniform(0.02, 0.1) * static_cast<double>(side);
    const double angle = random.uniform(0, std::numbers::pi);
    const double cosine = std::cos(angle);
    const double sine = std::sin(angle);
    Colour colour;
    for (float& sample : colour) sample = static_cast<float>(random.uniform(0.05, 0.95));
    for (int64_t y = 0; y < side; ++y) {
      for (int64_t x = 0; x < side; ++x) {
        const double dx = static_cast<double>(x) - centre_x;
        const double dy = static_cast<double>(y) - centre_y;
        const double outside =
            distance(kind, size, dx * cosine + dy * sine, dy * cosine - dx * sine);
        if (outside < 0.5)
          canvas.paint(y, x, colour, static_cast<float>(std::min(0.5 - outside, 1.0)));
      }
    }
  }
  return canvas.picture();
}

HostTensorND draw_sheet(const std::vector<Panel>& panels, int64_t first_marked) {
  constexpr int64_t margin = 12;
  constexpr int64_t top = 2 * margin + 7 * dot;
  const int64_t height = panels.front().picture.shape(2);
  const int64_t width = panels.front().picture.shape(3);
  int64_t column = width;
  for (const Panel& panel : panels)
    column = std::max(column, std::ssize(panel.caption) * letter_width);

  Canvas canvas(top + height + margin, margin + std::ssize(panels) * (column + margin));
  int64_t left = margin;
  for (const Panel& panel : panels) {
    write(canvas, margin, left, panel.caption);
    canvas.paste(top, left, panel.picture);
    canvas.fill(top + height + 3, left + first_marked, 4, width - first_marked, {0.9F, 0.3F, 0.1F});
    left += column + margin;
  }
  return canvas.picture();
}

}  // namespace examples
