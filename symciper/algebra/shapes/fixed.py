"""Functions with no fitted number: of one variable, and of two."""

from symciper.algebra.shapes.shape import Shape, register


class Exponential(Shape):
    absorbs = True

    def suits(self, low: float, high: float) -> bool:
        return high - low > 0.2 and max(-low, high) < 30


class Logarithm(Shape):
    def suits(self, low: float, high: float) -> bool:
        return low > 0


class Magnitude(Shape):
    def suits(self, low: float, high: float) -> bool:
        return low < 0 < high


class SumShape(Shape):
    joins = True


class Difference(SumShape):
    subtracts = True


register(Shape("sin(u0)", "sin", 1, (1, 2)))
register(Shape("cos(u0)", "cos", 1, (1, 2)))
register(Exponential("exp(u0)", "exp", 1, (1, 2)))
LOG = register(Logarithm("log(u0)", "log", 1, (1, 2, 3)))
ABS = register(Magnitude("Abs(u0)", "abs", 1))
DIFFERENCE, SUM = register(Difference("u0 - u1")), register(SumShape("u0 + u1"))
DISTANCE = register(Shape("Abs(u0 - u1)"))
WAVES_OF_DIFFERENCE = {name: register(Shape(f"{name}(u0 - u1)")) for name in ("sin", "cos")}
