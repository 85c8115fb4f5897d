/* Namespaces, overloads, templates, references and base classes. */
#define KEPT __attribute__((noinline))

namespace app {
struct base {
    volatile long identity;
};

class parser : public base {
  public:
    int depth;
    KEPT int feed(int token);
    KEPT int feed(const char *text);
    KEPT int operator()(const int &amount) const;
};

int parser::feed(int token)
{
    return depth += token;
}

int parser::feed(const char *text)
{
    return depth += *text;
}

int parser::operator()(const int &amount) const
{
    return depth + amount;
}

template <typename T> KEPT T larger(T left, T right)
{
    return left > right ? left : right;
}
} // namespace app

KEPT int feed(int amount)
{
    __asm__ volatile("" : "+r"(amount));
    return amount;
}

int main(int argc, char **)
{
    app::parser parser;

    parser.identity = argc + 40;
    parser.depth = argc;
    parser.feed(argc + 1);
    parser.feed("a");

    int sum = parser(argc + 5);

    sum += app::larger<int>(argc, 3);
    sum += static_cast<int>(app::larger<long>(argc + 1, 4));
    return feed(sum) == 0;
}
