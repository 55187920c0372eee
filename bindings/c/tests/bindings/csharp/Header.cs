using System;
using System.Linq;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Text.RegularExpressions;
using Pinhole;

// Prints what the wrapper takes pinhole.h to say, as assertions for a C++ compiler.
static class Header
{
    const BindingFlags Statics = BindingFlags.Public | BindingFlags.Static;

    static readonly Type[] Enums =
    {
        typeof(PinholeStatus), typeof(EventKind), typeof(StarRole), typeof(Via), typeof(RelayReason),
        typeof(LeaveReason), typeof(ServerTransport), typeof(ServerLimit), typeof(Comparison), typeof(EditKind),
    };
    static readonly string[] Prefixes =
    {
        "Error", "Event", "Role", "Via", "Relay", "Leave", "Transport", "Limit", "Compare", "Edit",
    };

    public static void PrintAssertions()
    {
        Type[] classes = { typeof(Native), typeof(PinholeSession), typeof(PinholeClient), typeof(PinholeTunnel) };
        foreach (Type type in classes)
            foreach (FieldInfo field in type.GetFields(Statics)) Constant("", field);

        for (int i = 0; i < Enums.Length; i++)
            foreach (FieldInfo field in Enums[i].GetFields(Statics))
            {
                if (i == 0 && (int)field.GetRawConstantValue() >= 0) Constant("", field);
                else if (field.Name != "None") Constant(Prefixes[i], field);
            }

        foreach (Type type in typeof(Native).Assembly.GetTypes())
            if (type.IsValueType && type.Name.StartsWith("Native", StringComparison.Ordinal))
                Layout(type, type.Name.Replace("Native", "Pinhole"));

        foreach (MethodInfo method in typeof(Native).GetMethods(Statics))
        {
            var types = method.GetParameters().Select(parameter => parameter.ParameterType).Prepend(method.ReturnType);
            Assert($"same(decltype(sizes({method.Name}))(), Sizes<{string.Join(", ", types.Select(SizeOf))}>())");
        }
    }

    static void Constant(string prefix, FieldInfo field) =>
        Assert($"PINHOLE_{Snake(prefix + field.Name).ToUpperInvariant()} == {field.GetRawConstantValue()}");

    static void Layout(Type type, string name)
    {
        Assert($"sizeof({name}) == {SizeOf(type)}");
        foreach (FieldInfo field in type.GetFields())
            Assert($"offsetof({name}, {Snake(field.Name)}) == {Marshal.OffsetOf(type, field.Name)}");
    }

    static int SizeOf(Type type) =>
        !type.IsValueType ? IntPtr.Size : Marshal.SizeOf(type.IsEnum ? type.GetEnumUnderlyingType() : type);

    static string Snake(string name) =>
        Regex.Replace(name.Replace("WebSocket", "Websocket"), "(?<=.)[A-Z]", "_$0").ToLowerInvariant();

    static void Assert(string holds) => Console.WriteLine($"static_assert({holds});");
}
